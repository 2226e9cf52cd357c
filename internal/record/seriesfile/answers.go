package seriesfile

import (
	"slices"
	"strings"

	"edgesoak/internal/record/manifest"
)

// answerKeys are the settings that are known to change what a model says. One that
// ends in "-" or "_" stands for all that begin so. Threads, batch sizes and
// offloading are not here: they change answers no more than a restart may.
var answerKeys = strings.Fields(`
	model -m --model -hf -hfr --hf-repo -hff --hf-file -mm --mmproj --override-kv
	-ctk --cache-type-k -ctv --cache-type-v --lora --lora- --control-vector --control-vector- --rope- --yarn-
	--chat-template --chat-template- --jinja --no-jinja -rea --reasoning --reasoning- --context-shift
	--temp --temperature --top-k --top-p --min-p --typical --samplers --mirostat --mirostat- --dry- --xtc-
	--repeat-penalty --presence-penalty --frequency-penalty -l --logit-bias --grammar --grammar-file
	env.LLAMA_ARG_MODEL env.LLAMA_ARG_CACHE_TYPE_ env.LLAMA_ARG_ROPE_ env.LLAMA_ARG_YARN_ env.LLAMA_ARG_CHAT_TEMPLATE env.OLLAMA_KV_CACHE_TYPE
	options.temperature options.top_k options.top_p options.min_p options.repeat_penalty options.presence_penalty options.frequency_penalty
	--sim-damage`)

// ChangesAnswers reports whether the setting's values are known to give different answers.
func (s Setting) ChangesAnswers() bool {
	key := s.Key
	if strings.HasPrefix(key, "-") {
		key = strings.ReplaceAll(key, "_", "-")
	}
	return len(s.Values) > 1 && slices.ContainsFunc(answerKeys, func(known string) bool {
		return key == known || strings.ContainsAny(known[len(known)-1:], "-_") && strings.HasPrefix(key, known)
	})
}

// LimitsAnswers reports whether a criterion would reject a set-up for wrong answers.
func (s *Search) LimitsAnswers() bool {
	return slices.ContainsFunc(s.Criteria, func(c manifest.Criterion) bool {
		is := func(figure string) bool { return strings.HasSuffix("."+c.Metric, "."+figure) }
		return (is("answer_pass_rate") || is("fidelity.same_top_token")) && c.Min != nil && *c.Min > 0 ||
			(is("fidelity.kl") || is("fidelity.surprise")) && c.Max != nil
	})
}

// LeavesAnswersUnchecked reports whether the winner may be the candidate that answers worst.
func (s *Search) LeavesAnswersUnchecked() bool {
	return !s.LimitsAnswers() && (s.AnswersUnchecked || slices.ContainsFunc(s.Vary, Setting.ChangesAnswers))
}
