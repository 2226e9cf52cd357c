package compare

import (
	"fmt"
	"slices"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/format/human"
	"edgesoak/internal/report"
	"edgesoak/internal/report/answers"
	"edgesoak/internal/report/layout"
)

// changedWords counts the prompts that changed each way. It is empty if none did.
func changedWords(changed []ChangedPrompt) string {
	if len(changed) == 0 {
		return ""
	}
	lost := len(slices.DeleteFunc(slices.Clone(changed), func(c ChangedPrompt) bool { return !c.lost() }))
	return fmt.Sprintf("%s went from pass to fail, and %d from fail to pass.", human.Count(lost, "prompt"), len(changed)-lost)
}

// changedAnswers shows the prompts whose check changed, each with an answer of both sides.
func changedAnswers(changed []ChangedPrompt, base, other *Setup, reading report.Options, format string) layout.Exchanges {
	most, size := 10, answers.Screen
	switch format {
	case "html":
		most, size = 40, answers.Page
	case "md":
		size = answers.Markdown
	}
	block := layout.Exchanges{Caption: changedWords(changed)}
	if len(changed) > most {
		block.Note = fmt.Sprintf("%d of %d are shown. The JSON format lists them all.", most, len(changed))
		changed = firstOfEachWay(changed, most)
	}
	var before, after map[ChangedPrompt]layout.Exchange
	if !reading.NoText {
		before = base.exchanges(changed, reading, size, ChangedPrompt.lost)
		after = other.exchanges(changed, reading, size, func(c ChangedPrompt) bool { return !c.lost() })
	}
	for _, c := range changed {
		item := layout.Exchange{Title: "Prompt " + human.Clip(c.PromptID, 60), Tone: layout.Good, Remark: "went from fail to pass"}
		if c.Turn > 0 {
			item.Title += fmt.Sprintf(", turn %d", c.Turn)
		}
		failed, labels := before[c], [2]string{base.Name + ", failed", other.Name + ", passed"}
		if c.lost() {
			item.Tone, item.Remark = layout.Bad, "went from pass to fail"
			failed, labels = after[c], [2]string{base.Name + ", passed", other.Name + ", failed"}
		}
		item.Remark += fmt.Sprintf(" in %s (%s of its answers passed, and now %s). %s",
			c.Group, human.Percent(c.Baseline), human.Percent(c.Value), failed.Remark)
		item.Asked = failed.Asked
		for i, side := range []layout.Exchange{before[c], after[c]} {
			if len(side.Answers) > 0 {
				item.Answers = append(item.Answers, layout.Passage{Label: labels[i], Pieces: side.Answers[0].Pieces})
			}
		}
		block.Items = append(block.Items, item)
	}
	return block
}

// firstOfEachWay cuts the list, which has the losses first, and keeps a few of the gains.
func firstOfEachWay(changed []ChangedPrompt, most int) []ChangedPrompt {
	gains := slices.DeleteFunc(slices.Clone(changed[most:]), ChangedPrompt.lost)
	gains = gains[:min(len(gains), most/4)]
	return slices.Concat(changed[:most-len(gains)], gains)
}

// exchanges finds for each prompt an answer that passed, or one that failed. A [Run] keeps no
// text, so it reads the runs again, and stops as soon as it has them all.
func (s *Setup) exchanges(
	changed []ChangedPrompt, reading report.Options, size answers.Size, passed func(ChangedPrompt) bool,
) map[ChangedPrompt]layout.Exchange {
	found := map[ChangedPrompt]layout.Exchange{}
	for _, run := range s.Runs {
		if len(found) == len(changed) {
			break
		}
		analysed, err := reading.Analyse(run.Dir)
		if err != nil {
			continue // it was read a moment ago, and the prompt is still named without its text
		}
		var prompts []ChangedPrompt
		var requests []*metrics.Request
		for _, c := range changed {
			if _, done := found[c]; done {
				continue
			}
			at := analysed.Requests.Index(func(r *metrics.Request) bool {
				return r.Group == c.Group && r.PromptID == c.PromptID && int(r.ConversationTurn) == c.Turn && r.Checked() && r.AnswerPassed == passed(c)
			})
			if at >= 0 {
				prompts, requests = append(prompts, c), append(requests, analysed.Requests.At(at))
			}
		}
		for i, exchange := range answers.Exchanges(analysed, requests, size) {
			found[prompts[i]] = exchange
		}
	}
	return found
}
