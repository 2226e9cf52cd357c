package seriesfile

import (
	"slices"
	"strings"

	"edgesoak/internal/record/manifest"
)

// answerKeys are the settings that are known to change what a model says. One that
// ends in "-" or "_" stands for all that begin so. Threads, batch sizes and
// offloading are not here: they change answers no more than a restart may.
var answerKeys = append(strings.Fields(`
	model -m --model -hf -hfr --hf-repo -hff --hf-file --override-kv
	-ctk --cache-type-k -ctv --cache-type-v --lora --lora- --control-vector --control-vector- --rope- --yarn-
	--chat-template --chat-template- --jinja --no-jinja --quantization --kv-cache-dtype --dtype
	env.LLAMA_ARG_MODEL env.LLAMA_ARG_CACHE_TYPE_ env.LLAMA_ARG_ROPE_ env.LLAMA_ARG_YARN_ env.LLAMA_ARG_CHAT_TEMPLATE env.OLLAMA_KV_CACHE_TYPE
	--sim-damage`), checkedKeys...)

// checkedKeys are those that fidelity cannot see. It reads the model's own probabilities,
// before any sampling or limit on the length, and sends no image.
var checkedKeys = strings.Fields(`
	-mm --mmproj --image-min-tokens --image-max-tokens -rea --reasoning --reasoning- --context-shift
	-n --predict --n-predict -r --reverse-prompt --ignore-eos
	--temp --temperature --top-k --top-p --min-p --top-nsigma --top-n-sigma --typical --typical-p
	--samplers --sampler-seq --sampling-seq --mirostat --mirostat- --dry- --xtc- --dynatemp- --adaptive-
	--repeat- --presence-penalty --frequency-penalty -l --logit-bias --grammar --grammar-file -j -jf --json-schema --json-schema-file
	options.temperature options.top_k options.top_p options.min_p options.typical_p
	options.repeat_ options.presence_penalty options.frequency_penalty`)

// hearingKeys are the same for what a recogniser hears.
var hearingKeys = strings.Fields(`
	model -ac --audio-ctx -bo --best-of -bs --beam-size -l --language -nf --no-fallback -mc --max-context -d --duration -ot --offset-t
	-tr --translate --prompt -et --entropy-thold -lpt --logprob-thold -nth --no-speech-thold --vad --vad- -vm -vt options.`)

// The stages of a [Setting].
const (
	StageListen = "listen"
	StageSpeak  = "speak"
)

// ChangesAnswers reports whether the setting's values are known to give different answers.
func (s Setting) ChangesAnswers() bool {
	return s.variesAny(map[string][]string{"": answerKeys, StageListen: hearingKeys}[s.Stage])
}

// NeedsChecks reports whether the setting changes answers in a way that only checks can see.
func (s Setting) NeedsChecks() bool { return s.Stage == "" && s.variesAny(checkedKeys) }

func (s Setting) variesAny(keys []string) bool {
	key := s.Bare().Key
	if strings.HasPrefix(key, "-") {
		key = strings.ReplaceAll(key, "_", "-")
	}
	return len(s.Values) > 1 && slices.ContainsFunc(keys, func(known string) bool {
		return key == known || strings.ContainsAny(known[len(known)-1:], "-_.") && strings.HasPrefix(key, known)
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

// Unlimited returns the first setting that changes the answers in a way that no criterion limits, or nil.
func (s *Search) Unlimited() *Setting {
	limitsWords := slices.ContainsFunc(s.Criteria, func(c manifest.Criterion) bool {
		return strings.HasSuffix("."+c.Metric, ".word_error_rate") && c.Max != nil
	})
	limitsChecks := slices.ContainsFunc(s.Criteria, func(c manifest.Criterion) bool {
		return strings.HasSuffix("."+c.Metric, ".answer_pass_rate") && c.Min != nil && *c.Min > 0
	})
	for i, setting := range s.Vary {
		limited := map[string]bool{"": s.LimitsAnswers(), StageListen: limitsWords}[setting.Stage]
		if setting.ChangesAnswers() && !limited || setting.NeedsChecks() && !limitsChecks {
			return &s.Vary[i]
		}
	}
	return nil
}

// LeavesAnswersUnchecked reports whether the winner may be the candidate that answers worst.
func (s *Search) LeavesAnswersUnchecked() bool {
	return s.Unlimited() != nil || s.AnswersUnchecked && !s.LimitsAnswers()
}
