package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report/answers"
	"edgesoak/internal/report/layout"
)

// addAnswers shows how good the answers were, and lets people read some.
func (r *run) addAnswers(d *layout.Document, size answers.Size) {
	var blocks []layout.Block
	if size == answers.Page {
		blocks = append(blocks, r.answerFigures())
	}
	blocks = append(blocks, r.failedChecks(size == answers.Screen))
	switch {
	case !r.record.NoText:
		// In a first look at a model, one answer says more than the figures.
		if test := &r.manifest.Test; len(test.Criteria) == 0 || test.StarterPrompts {
			size = size.WithExample()
		}
		if slices.ContainsFunc(r.Criteria, missedFidelity) {
			size = size.WithFurthest()
		}
		blocks = append(blocks, answers.Blocks(r.analysed, size)...)
	case size == answers.Page && r.analysed.Requests.Len() > 0:
		blocks = append(blocks, layout.Note("The text of prompts and answers is left out of this report."))
	}
	d.Add("Answers", blocks...)
}

func missedFidelity(c summary.Criterion) bool {
	return c.Result == summary.Fail && strings.Contains(c.Metric, "fidelity.")
}

func (r *run) groupsWithRequests() []*summary.Group {
	return r.started(func(g *summary.Group) bool { return g.Role != string(manifest.RoleRepeat) && g.Attempts > 0 })
}

func (r *run) answerFigures() layout.Table {
	type group = *summary.Group
	groups := slices.DeleteFunc(r.groupsWithRequests(), func(g group) bool { return g.LoopingAnswerRate == nil && g.BrokenAnswers == 0 })
	return tabulate(groups, label("group", func(g group) string { return g.Name }),
		number("answers", func(g group) string { return fmt.Sprint(g.Success) }),
		number("broken", func(g group) string { return fmt.Sprint(g.BrokenAnswers) }),
		number("looping", func(g group) string { return share(g.LoopingAnswerRate) }),
		number("cut by max_tokens", func(g group) string { return fmt.Sprint(g.CutByMaxTokens) }),
		number("checked", func(g group) string { return some(g.AnswersChecked) }),
		number("distinct prompts", func(g group) string { return some(g.PromptsChecked) }),
		number("passed", func(g group) string { return share(g.AnswerPassRate) }),
	)
}

// promptInGroup is a prompt, or one turn of it, as one group sent it.
type promptInGroup struct {
	group, prompt string
	turn          int
}

// failedChecks names the prompts whose answers failed most often, with what was wrong the first time.
func (r *run) failedChecks(screen bool) layout.Table {
	type row struct {
		promptInGroup
		summary.FailedCheck
	}
	var rows []row
	total := 0
	for _, g := range r.groupsWithRequests() {
		total += g.FailedPrompts
		for _, check := range g.FailedChecks {
			rows = append(rows, row{promptInGroup{g.Name, check.PromptID, check.Turn}, check})
		}
	}
	most := 20
	if screen {
		most = 5
	}
	if len(rows) > most {
		slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(b.Failed, a.Failed) })
		rows = rows[:most]
	}
	faults := map[promptInGroup]string{}
	for _, x := range rows {
		faults[x.promptInGroup] = ""
	}
	r.readFaults(faults)
	table := tabulate(rows, label("group", func(x row) string { return x.group }),
		label("prompt", func(x row) string { return human.Clip(x.prompt, 40) + labelled(", turn ", some(x.turn), "") }),
		number("failed", func(x row) string { return fmt.Sprintf("%d of %d", x.Failed, x.Checked) }),
		prose("why", func(x row) string {
			return joinKnown("; ", faults[x.promptInGroup], labelled("max_tokens cut ", some(x.CutByMaxTokens), " of them short"))
		}),
	)
	if table.Caption = "Prompts that failed a check"; len(rows) < total {
		table.Note = fmt.Sprintf("%d of %d: those that failed most often. 'edgesoak report RUN --format csv' has every answer.", len(rows), total)
	}
	return table
}

// readFaults fills in what was wrong with the first failed answer to each of these prompts.
func (r *run) readFaults(faults map[promptInGroup]string) {
	missing := len(faults)
	if missing == 0 || r.record.NoText {
		return
	}
	for request := range r.record.Requests() {
		key := promptInGroup{request.Group, request.PromptID, request.ConversationTurn}
		if known, wanted := faults[key]; wanted && known == "" && len(request.AnswerFaults) > 0 {
			faults[key] = human.Clip(strings.Join(request.AnswerFaults, "; "), maxMessage)
			if missing--; missing == 0 {
				return
			}
		}
	}
}

// finding returns the first finding with a code, or nil.
func (r *run) finding(code string) *summary.Finding {
	if i := slices.IndexFunc(r.Findings, func(f summary.Finding) bool { return f.Code == code }); i >= 0 {
		return &r.Findings[i]
	}
	return nil
}
