package trusted

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"edgesoak/inference"
	"edgesoak/internal/format/answertext"
	"edgesoak/internal/format/human"
	"edgesoak/internal/format/usertext"
	"edgesoak/internal/plan/stepping"
	"edgesoak/internal/plan/workload"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// readAnswers picks the answers to score, and says which it leaves out.
func readAnswers(o ScoreOptions, tell *progress) (runID string, answers []written, err error) {
	record, err := trace.Open(o.Run)
	if err != nil {
		return "", nil, err
	}
	var m manifest.Manifest
	if err := record.Manifest(&m); err != nil {
		return "", nil, err
	}
	inputs, err := readInputs(o, &m)
	if err != nil {
		return "", nil, err
	}
	asked := askedPrompts{inputs: inputs, test: &m.Test, byGroup: map[string]map[string]workload.Question{}}
	sample, leftOut := answerSample{}, map[string]int{}
	for row := range record.Requests() {
		if group := m.Test.Find(row.Group); group == nil || group.Kind != manifest.KindChat || row.Status != trace.StatusSuccess {
			continue
		} else if why := asked.whyUnscorable(group, &row); why != "" {
			leftOut[why]++
		} else {
			sample.offer(&row)
		}
	}
	for _, why := range slices.Sorted(maps.Keys(leftOut)) {
		tell.say("Left out: %s %s.", human.Count(leftOut[why], "answer"), why)
	}
	chosen, sampled := sample.choose(o.Answers), false
	for row := range record.Requests() {
		if chosen[row.ID] {
			question := asked.byGroup[row.Group][row.PromptID]
			question.Call.Cache = ""
			if nonce := row.Number(inference.NonceNumber); nonce > 0 {
				question.Call.Cache, question.Call.Nonce = manifest.CacheMiss, uint32(nonce)
			}
			sampled = sampled || fmt.Sprint(question.Call.Sampling["temperature"]) != "0"
			answers = append(answers, written{row, question})
		}
	}
	if len(answers) == 0 {
		return "", nil, fmt.Errorf(`%s has no answer that can be scored; `+
			`that needs a chat group on a server, with the prompt file and length = "natural"`, o.Run)
	}
	if sampled {
		tell.say("Some answers were not made at temperature 0, so chance adds to their surprise.")
	}
	return m.RunID, answers, nil
}

func readInputs(o ScoreOptions, m *manifest.Manifest) (*workload.Inputs, error) {
	path := o.Prompts
	for _, extension := range []string{".jsonl", ".csv", ".txt"} {
		if copied := filepath.Join(o.Run, "prompts"+extension); path == "" && exists(copied) {
			path = copied
		}
	}
	if path == "" || m.Test.Prompts == nil {
		return nil, fmt.Errorf("%s has no prompt file, so what was asked is not known", o.Run)
	}
	file, err := usertext.Read(path, workload.MaxPromptFileBytes)
	if err != nil {
		return nil, err
	}
	if fmt.Sprintf("%x", sha256.Sum256([]byte(file.Raw))) != m.Test.Prompts.SHA256 {
		return nil, fmt.Errorf("%s is not the prompt file that the run sent, or it has changed since", path)
	}
	prompts, faults := workload.ReadPrompts(file, m.Test.PromptColumns)
	if len(faults) > 0 {
		return nil, fmt.Errorf("%s:%d: %s; if the file names images, give the one that stands beside them with --prompts",
			path, faults[0].Line, faults[0].Message)
	}
	return &workload.Inputs{Prompts: prompts, System: m.Test.System}, nil
}

// askedPrompts finds what each group asked.
type askedPrompts struct {
	inputs  *workload.Inputs
	test    *manifest.Test
	byGroup map[string]map[string]workload.Question
}

// whyUnscorable ends the sentence "3 answers …". It is empty for an answer that can be scored.
func (a askedPrompts) whyUnscorable(group *manifest.Group, row *trace.Request) string {
	if !group.CanBeScored() {
		return "of a product, of a fixed length or to made-up prompts"
	}
	if a.byGroup[row.Group] == nil {
		a.byGroup[row.Group] = map[string]workload.Question{}
		firstTurns := *group
		firstTurns.Kind, firstTurns.Cache = manifest.KindFidelity, ""
		if a.inputs.Select(firstTurns).Len() > 0 {
			for question := range a.inputs.Questions(firstTurns) {
				a.byGroup[row.Group][question.PromptID] = question
			}
		}
	}
	question, isText := a.byGroup[row.Group][row.PromptID]
	fields := question.Call.Sampling
	switch {
	case !isText || row.ConversationTurn > 1 || row.PromptCut:
		return "to an image, to a later turn or to a prompt that was cut"
	case len(row.ToolCalls) > 0 || row.Answer == "" || reasoned(row):
		return "with reasoning or a tool call, whose exact text is not on record"
	case fields["response_format"] != nil || fields["json_schema"] != nil || fields["grammar"] != nil || fields["format"] != nil:
		return "that a schema or a grammar steered"
	}
	return ""
}

// reasoned also goes by the times, since an older record does not mark reasoning. A blank start puts them apart too.
func reasoned(row *trace.Request) bool {
	late := row.FirstTokenMS != nil && row.FirstContentMS != nil && *row.FirstTokenMS < *row.FirstContentMS
	return row.Reasoning != "" || late && strings.IndexFunc(row.Answer, answertext.IsBlank) != 0
}

// answerSample holds the requests, by group and prompt.
type answerSample map[string]map[string][]candidate

type candidate struct {
	id, shuffled string
	round        int
	// long is set for an answer that the record may cut, and cut if it did.
	long, cut bool
}

func (s answerSample) offer(row *trace.Request) {
	if s[row.Group] == nil {
		s[row.Group] = map[string][]candidate{}
	}
	s[row.Group][row.PromptID] = append(s[row.Group][row.PromptID], candidate{
		id: row.ID, shuffled: stepping.Checksum(row.ID), long: row.AnswerCut || len(row.Answer) > workload.AlwaysKeptBytes, cut: row.AnswerCut,
	})
}

// choose takes up to most answers of each group. It takes one of every prompt before a second of any,
// and from all over the run, so that a device which goes wrong late is seen.
func (s answerSample) choose(most int) map[string]bool {
	chosen := map[string]bool{}
	for _, prompts := range s {
		var all []candidate
		for _, answers := range prompts {
			slices.SortFunc(answers, func(a, b candidate) int { return cmp.Compare(a.shuffled, b.shuffled) })
			wholeFirst(answers)
			for round, c := range answers {
				c.round = round
				all = append(all, c)
			}
		}
		slices.SortFunc(all, func(a, b candidate) int { return cmp.Or(a.round-b.round, cmp.Compare(a.shuffled, b.shuffled)) })
		for _, c := range all[:min(most, len(all))] {
			chosen[c.id] = true
		}
	}
	return chosen
}

// wholeFirst gives the places of the long answers first to those that can be read to their end.
// The short ones keep theirs, since a damaged answer is often a long one.
func wholeFirst(answers []candidate) {
	var whole, cut []string
	for _, c := range answers {
		if c.cut {
			cut = append(cut, c.id)
		} else if c.long {
			whole = append(whole, c.id)
		}
	}
	ids := slices.Concat(whole, cut)
	for i := range answers {
		if answers[i].long {
			answers[i].id, ids = ids[0], ids[1:]
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
