package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report/answers"
	"edgesoak/internal/report/layout"
)

// tables is the report without its charts and distributions. For a screen it
// also leaves out the rows of steady windows and other detail.
func (r *run) tables(screen bool) *layout.Document {
	d := r.opening(false)
	d.Add("Failures", r.failures(), r.oomKills())
	d.Add("Users who gave up", r.abandoned())
	r.addLayers(d, screen)
	r.addConversations(d, false)
	r.addAnswers(d, map[bool]answers.Size{true: answers.Screen, false: answers.Markdown}[screen])
	d.Add("Repeats and steady state", r.steadyState(screen)...)
	for _, sweep := range r.Sweeps {
		d.Add("Sweep of "+sweep.Name, r.sweepTable(sweep))
	}
	d.Add(r.boardTitle(), r.boardTable(), r.temperatures(), r.otherMeters(), r.firstThrottling(), r.processMemory())
	d.Add("Trend", r.trends(screen)...)
	r.addService(d)
	if r.Mode == manifest.ModeRecord {
		d.Add("Telemetry", levelTable(&r.Run.Board), processTable(&r.Run.Board))
	}
	r.addCommands(d)
	d.Add("What to look at next (leads, not diagnoses)", r.leads())
	if !screen {
		d.Add(r.warningsTitle(), r.warnings(), layout.Note(r.notMeasured()))
		return d
	}
	d.Add(r.warningsTitle(), r.warnings(), layout.Note(r.notMeasuredInShort()))
	if len(d.Findings) > 0 { // by now the verdict has scrolled off the screen
		d.Add("In short", layout.Paragraph(sentence(d.Headline)+" "+d.Findings[0].Then))
	}
	return d
}

// verdictBox is what the first screen must say. With counts, it also says how many criteria and warnings there are.
// With sensors, it says if temperature or power was not measured.
func (r *run) verdictBox(counts, sensors bool) *layout.Document {
	d := &layout.Document{Title: cmp.Or(r.Name, "edgesoak"), Subtitle: r.subtitle(), Simulated: r.Simulated, Findings: r.findings()}
	d.Headline, d.Tone = strings.ToUpper(string(r.Verdict)), VerdictTone(r.Verdict)
	switch {
	case r.Mode == manifest.ModeTrial:
		d.Headline = "TRIAL: no verdict"
	case r.Mode == manifest.ModeRecord:
		d.Headline += ": telemetry alone"
	case r.Scope != "":
		d.Headline += ", scope: " + r.Scope
	}
	if f := r.finding(summary.CodeMostlyFailed); f != nil && f.Metric == "failure_rate" {
		d.Headline += ", most requests failed"
	}
	if r.finding(summary.CodeAnswersNotChecked) != nil && r.Mode == manifest.ModeRun {
		d.Headline += ", answers not checked"
	}
	// The rest of the note, why the run is unfinished, is among the findings.
	if r.Scope == manifest.ViaEngine && r.Mode != manifest.ModeTrial {
		d.Summary = append(d.Summary, summary.EngineOnly) // word for word, for those who search for it
	}
	d.Summary = append(d.Summary, r.capacities()...)
	if cut := r.finding(summary.CodeAnswersCut); cut != nil {
		d.Summary = append(d.Summary, sentence(cut.Message))
	}
	if counts && r.Mode == manifest.ModeRun {
		d.Summary = append(d.Summary, r.tally()+labelled(" Warnings: ", some(len(r.warnings())), "."))
	}
	if gaps := r.notCovered(sensors); gaps != "" && r.Mode == manifest.ModeRun {
		d.Summary = append(d.Summary, gaps)
	}
	return d
}

// opening holds the verdict and what it rests on.
func (r *run) opening(page bool) *layout.Document {
	d := r.verdictBox(page, true)
	if page && r.Simulated {
		d.Summary = append(d.Summary, "Part of this run was simulated, so it says nothing about real hardware.")
	}
	d.Add("Unfinished record", r.unfinished()...)
	d.Add("Criteria", r.criteria(page)...)
	d.Add("What the groups stand for", r.descriptions())
	d.Add("Projection of the full plan", r.projection()...)
	return d
}

// VerdictTone is the tone in which every document shows a verdict.
func VerdictTone(verdict summary.Verdict) layout.Tone {
	return map[summary.Verdict]layout.Tone{
		summary.Accepted: layout.Good, summary.Rejected: layout.Bad, summary.Inconclusive: layout.Doubt,
	}[verdict]
}

// descriptions are in the plan's order. A sweep has one for all its steps.
func (r *run) descriptions() (list layout.List) {
	for _, g := range r.manifest.Test.Groups {
		name := g.Name
		if g.Role == manifest.RoleStep {
			name = g.Parent
		}
		if text := r.manifest.Descriptions[name]; text != "" &&
			!slices.ContainsFunc(list, func(item layout.Item) bool { return item.Label == name }) {
			list = append(list, layout.Item{Label: name, Text: text})
		}
	}
	return list
}

func (r *run) subtitle() string {
	return joinKnown(", ", "run "+r.RunID, human.Duration(r.Record.ReadToMS), r.manifest.SiteName, Device(r.manifest), Models(r.manifest))
}

func (r *run) unfinished() []layout.Block {
	if r.Complete {
		return nil
	}
	state := "The folder is not sealed: the run is still going, was cut off, or is half copied."
	if r.Reset != nil || r.Record.Killed {
		state = "The run was cut off, so its folder has no seal."
	}
	if r.Record.EndReason != "" { // the verdict has its message
		state = sentence("The run ended: " + words(r.Record.EndReason))
	}
	state += " The record is read up to " + human.Clock(r.Record.ReadToMS) + " (" +
		human.Exact(float64(int64(r.Record.ReadToMS))/1000) + " s)."
	last := "It holds no reading of power, temperature or memory."
	if readings := moment(r.Record.Last); readings != "" {
		last = "Last readings: " + readings + "."
	}
	var progress []string
	for _, state := range []string{summary.StateCut, summary.StateNotStarted} {
		var names []string
		for _, g := range r.Groups {
			if g.State == state {
				names = append(names, g.Name)
			}
		}
		if len(names) > 0 {
			progress = append(progress,
				map[string]string{summary.StateCut: "Cut short: ", summary.StateNotStarted: "Not started: "}[state]+strings.Join(names, ", ")+".")
		}
	}
	var damage layout.List
	for _, fault := range r.Record.Damage {
		damage = append(damage, layout.Item{Tone: layout.Bad, Text: fault})
	}
	return []layout.Block{
		layout.Paragraph(state), layout.Paragraph(last), layout.Paragraph(strings.Join(progress, " ")), damage, resetEvidence(r.Reset),
	}
}

// moment lists what is known of the board at one time.
func moment(m summary.Moment) string {
	parts := []string{
		labelled("", human.Optional(m.PowerW, human.Figure), " W"),
		labelled("", human.Optional(m.TemperatureC, celsius), " °C"),
		labelled("", human.Optional(m.SystemAvailableBytes, human.Bytes), " available"),
	}
	for _, name := range sortedKeys(m.RSSBytes) {
		parts = append(parts, name+" RSS "+human.Bytes(float64(m.RSSBytes[name])))
	}
	return joinKnown(", ", append(parts,
		labelled("GPU memory ", human.Optional(m.GPUMemoryBytes, human.Bytes), ""),
		labelled("swap used ", human.Optional(m.SwapUsedBytes, human.Bytes), ""))...)
}

func (r *run) projection() []layout.Block {
	t := r.Trial
	if t == nil {
		return nil
	}
	groups := layout.Table{Columns: append(layout.Columns(layout.Label, "group"), layout.Columns(layout.Number, "time", "expected n")...)}
	for _, g := range t.Groups {
		groups.Rows = append(groups.Rows, layout.Cells(g.Name, human.Optional(g.DurationS, seconds), count(g.ExpectedN)))
	}
	needs := layout.Table{Columns: slices.Concat(layout.Columns(layout.Label, "criterion"),
		layout.Columns(layout.Number, "needs n", "expected n"), layout.Columns(layout.Label, "samples"))}
	for _, c := range t.Criteria {
		enough := layout.Cell{Text: "enough", Tone: layout.Good}
		if c.ExpectedN == nil && !c.Enough {
			enough = layout.Cell{Text: "not known", Tone: layout.Doubt}
		} else if !c.Enough {
			enough = layout.Cell{Text: "too few" + labelled(": ", c.Reason, ""), Tone: layout.Bad}
		}
		needs.Rows = append(needs.Rows, append(layout.Cells(c.Group+" "+c.Metric, strconv.Itoa(c.Need), count(c.ExpectedN)), enough))
	}
	var timeouts layout.List
	for _, timeout := range t.Timeouts {
		timeouts = append(timeouts, layout.Item{Label: timeout.Group + ", prompt " + timeout.PromptID, Tone: layout.Bad, Text: timeout.Message})
	}
	total := fmt.Sprintf("Projected time: %s. Projected disk: %s, without copied files and the report. Both rest on two requests a group.",
		cmp.Or(human.Optional(t.DurationS, seconds), "not known"), cmp.Or(human.Optional(t.DiskBytes, human.Bytes), "not known"))
	return []layout.Block{layout.Paragraph(total), groups, needs, timeouts}
}

func (r *run) leads() (list layout.List) {
	for _, lead := range r.Leads {
		list = append(list, layout.Item{
			Label: capital(lead.Pattern) + labelled(" (", lead.Group, ")"), Text: sentence(lead.Evidence), Then: "Next: " + sentence(lead.Next),
		})
	}
	return list
}

// merged adds an item to a list that says each text once, with all the labels that it has.
func merged(list layout.List, item layout.Item) layout.List {
	at := slices.IndexFunc(list, func(other layout.Item) bool { return other.Text == item.Text })
	if at < 0 {
		return append(list, item)
	}
	if !slices.Contains(strings.Split(list[at].Label, ", "), item.Label) {
		list[at].Label = joinKnown(", ", list[at].Label, item.Label)
	}
	return list
}

// warningsTitle also stands over what was not measured.
func (r *run) warningsTitle() string {
	if len(r.Warnings) == 0 {
		return "No warnings"
	}
	return "Warnings"
}

func (r *run) warnings() (list layout.List) {
	for _, warning := range r.Warnings {
		list = merged(list, layout.Item{Label: warning.Group, Tone: layout.Doubt, Text: warning.Message, Then: "Next: " + warning.Remedy})
	}
	return list
}

func (r *run) notMeasured() string {
	var parts []string
	for _, absence := range r.NotMeasured {
		parts = append(parts, absence.What+labelled(" (", absence.Why, ")"))
	}
	return labelled("Not measured: ", strings.Join(parts, "; "), ".")
}

func (r *run) ownCost() string {
	a := r.Agent
	if a == nil {
		return ""
	}
	return joinKnown(", ",
		labelled("", human.Optional(a.CPUPercent, human.Figure), " % of a core"),
		labelled("", human.Optional(a.PeakRSSBytes, human.Bytes), " RSS"),
		labelled("", human.Optional(a.WrittenBytes, human.Bytes), " written"),
		labelled("", human.Optional(a.MissedSamples, human.Exact), " samples missed"),
		labelled("tick delay p99 ", human.Optional(a.TickDelayP99MS, human.Figure), " ms"),
	)
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
