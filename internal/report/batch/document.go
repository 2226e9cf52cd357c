package batch

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/report"
	"edgesoak/internal/report/layout"
)

// named bounds each list of units in the verdict box; the table has them all.
const named = 5

// Write writes the batch in one of [report.Formats]. With brief, a document has only its verdict box.
func (b *Batch) Write(w io.Writer, format string, brief bool, screen layout.Screen) error {
	switch format {
	case "json":
		return report.WriteJSON(w, b)
	case "csv":
		var dirs, spans []string
		for _, u := range b.runs() {
			dirs, spans = append(dirs, u.Dir), append(spans, u.spans...)
		}
		slices.Sort(spans)
		return b.reading.WriteCSV(w, dirs, slices.Compact(spans))
	}
	d := b.opening()
	if !brief {
		d.Add("Units", append(b.rows(format == "text"), b.charts()...)...)
		if b.Golden != nil {
			d.Add("Limits from the golden runs", b.Golden.table())
		}
	}
	if format == "junit" {
		return d.JUnit(w, b.suite())
	}
	return d.Write(w, format, screen)
}

func (b *Batch) suite() layout.Suite {
	suite := layout.Suite{Name: "batch", Properties: [][2]string{{"verdict", string(b.Verdict)}}}
	for _, u := range b.Units {
		outcome := report.VerdictOutcome(u.Verdict)
		if !u.hasRun() {
			outcome = layout.Errored
		}
		message := strings.TrimSpace(u.state() + ". " + u.remark() + " " + u.Next)
		suite.Cases = append(suite.Cases, layout.Case{Name: u.name, Outcome: outcome, Message: message})
	}
	return suite
}

// state is the verdict as a page words it.
func (u *Unit) state() string {
	if u.Untested {
		return untested
	}
	return cmp.Or(string(u.Verdict), "trial")
}

func (u *Unit) tone() layout.Tone { return report.VerdictTone(u.outcome()) }

const untested = "untested"

// troubles are the states that need attention, worst first.
var troubles = []string{string(summary.Rejected), string(Missing), string(Unreadable), untested, string(summary.Inconclusive)}

func (b *Batch) opening() *layout.Document {
	runs, states := b.runs(), groupBy(b.Units, (*Unit).state)
	d := &layout.Document{
		Title: "edgesoak batch", Subtitle: human.Count(len(runs), "run"), Tone: report.VerdictTone(b.Verdict), Simulated: b.Simulated,
	}
	if len(groupBy(runs, func(u *Unit) string { return u.plan })) == 1 && runs[0].plan != "" {
		d.Subtitle += " of " + runs[0].plan
	}
	d.Headline = fmt.Sprintf("%d of %d accepted", len(states[string(summary.Accepted)]), len(b.Units))
	for _, state := range troubles {
		if units := states[state]; len(units) > 0 {
			d.Headline += fmt.Sprintf(", %d %s", len(units), state)
			d.Findings = append(d.Findings, troubled(units)...)
		}
	}
	if n := len(states[string(summary.Measured)]) + len(states["trial"]); n > 0 {
		d.Headline += fmt.Sprintf(", %d only measured", n)
		d.Summary = append(d.Summary, "A run that was only measured is no pass: it was a trial, or had no criterion on a server or product.")
	}
	if b.Golden != nil {
		d.Subtitle += ", against " + human.Count(len(b.Golden.runs), "golden run")
		d.Findings = append(d.Findings, b.Golden.findings(states[string(summary.Accepted)])...)
	} else {
		d.Findings = append(d.Findings, b.likeness()...)
	}
	if odd := where(b.Units, func(u *Unit) bool { return u.hasRun() && !u.Untested && u.remark() != "" }); len(odd) > 0 {
		d.Summary = append(d.Summary, "A unit's own report has the evidence: edgesoak report "+odd[0].Dir)
	}
	d.Summary = append(d.Summary, b.cautions()...)
	return d
}

// findings tell the person at the line which units to pass on, and the engineer whether the golden runs are any good.
func (g *Golden) findings(accepted []*Unit) (list layout.List) {
	if len(accepted) > 0 {
		item := layout.Item{Label: names(accepted), Tone: layout.Good, Then: "Next: Pass them on."}
		item.Text = fmt.Sprintf("accepted. No main figure is beyond its limit: %s worse than the golden runs, or %d °C hotter.",
			human.Percent(g.Within), withinDegrees) + g.slackUsed(accepted)
		if !slices.ContainsFunc(g.Limits, func(l Limit) bool { return l.Metric == passRate || l.Metric == sameTop }) {
			item.Text += " The answers were not checked."
		}
		if len(accepted) == 1 {
			item.Then = "Next: Pass it on."
		}
		list = append(list, item)
	}
	if at := slices.IndexFunc(g.Limits, Limit.isDisputed); at >= 0 {
		l := g.Limits[at]
		list = append(list, layout.Item{
			Tone: layout.Doubt, Then: "Next: Tell an engineer. The golden runs must be made again, on units that are alike.",
			Text: fmt.Sprintf("The golden runs disagree. In %s their mean is %s, and one has %s.", l, l.amount(l.Golden), l.amount(l.Worst)),
		})
	}
	if !slices.ContainsFunc(g.Limits, func(l Limit) bool { return l.Metric == hottest }) {
		list = append(list, layout.Item{Tone: layout.Doubt, Text: "The golden runs have no temperature, so this test cannot find bad cooling."})
	}
	return list
}

// slackUsed names a figure that passed only by its slack, since the share in the sentence before would not explain it.
func (g *Golden) slackUsed(accepted []*Unit) string {
	for _, l := range g.Limits {
		overShare := func(u *Unit) bool {
			value := u.figure(l.subject)
			return value != nil && *value > l.Golden*(1+g.Within)
		}
		if l.main().slack > g.Within*l.Golden && slices.ContainsFunc(accepted, overShare) {
			return fmt.Sprintf(" A small figure has more room: %s may reach %s, against their %s.", l, l.amount(l.bound()), l.amount(l.Golden))
		}
	}
	return ""
}

// likeness says which units are unlike the rest, or that none is.
func (b *Batch) likeness() layout.List {
	list := b.Outliers()
	if b.Verdict == summary.Accepted && len(list) == 0 {
		item := layout.Item{Tone: layout.Good, Text: "No unit is unlike the rest." + b.leastMargin()}
		item.Then = "Next: Keep these runs as the reference for later batches, and name them with --golden."
		if !couldBeGolden(b.runs()) {
			item.Then = "Next: Look at their figures. They are not all alike enough to serve as --golden runs."
		}
		list = append(list, item)
	}
	return list
}

func (b *Batch) leastMargin() string {
	judged := where(b.Units, func(u *Unit) bool { return u.tightest != nil })
	if len(judged) == 0 {
		return ""
	}
	share := func(u *Unit) float64 { margin, bound := report.Margin(*u.tightest); return margin / max(bound, -bound) }
	u := slices.MinFunc(judged, func(a, b *Unit) int { return cmp.Compare(share(a), share(b)) })
	return fmt.Sprintf(" The least margin is on %s: %s.", u.name, report.CriterionWords(*u.tightest))
}

// troubled says why each of the units, which share a state, is in it.
func troubled(units []*Unit) (list layout.List) {
	const shown = 3
	first := units[0]
	if first.Verdict == Missing {
		return layout.List{{Label: names(units), Tone: first.tone(), Text: "missing: no run arrived.", Then: "Next: " + first.Next}}
	}
	for _, u := range units[:min(len(units), shown)] {
		list = append(list, layout.Item{Label: u.name, Tone: u.tone(), Text: u.state() + ". " + u.Reason, Then: "Next: " + u.Next})
	}
	if len(units) > shown {
		list = append(list, layout.Item{
			Label: names(units[shown:]), Tone: first.tone(), Text: "also " + first.state() + ". The full report gives each one's reason.",
		})
	}
	return list
}

func names(units []*Unit) string {
	var all []string
	for _, u := range units {
		all = append(all, u.name)
	}
	return human.Some(all, named)
}

const swapPlaces = "Next: Swap its place and its supply with a good unit's and run both again, " +
	"to see whether the difference follows the unit."

// Outliers says which units are unlike the rest and in what, and which figures differ widely.
func (b *Batch) Outliers() (list layout.List) {
	const shown = 3
	outliers := where(b.Units, func(u *Unit) bool { return u.Outlier })
	slices.SortStableFunc(outliers, func(a, b *Unit) int { return cmp.Compare(b.Unlike[0].size, a.Unlike[0].size) })
	for _, u := range outliers[:min(len(outliers), shown)] {
		item := layout.Item{Label: u.name, Tone: layout.Doubt, Text: u.unlikeness(2), Then: swapPlaces}
		if u.Unlike[0].Metric == hottest && u.Unlike[0].Value > u.Unlike[0].Others {
			item.Then = "Next: Check its heat sink, thermal pad and fan, and the air where it stands."
		}
		if keys := b.setUpDiffers(u); len(keys) > 0 {
			item.Text += " Its set-up differs too: " + human.Some(keys, 2) + "."
			item.Then = "Next: Give it the same set-up as the others, and run it again."
		}
		list = append(list, item)
	}
	if len(outliers) > shown {
		list = append(list, layout.Item{Label: names(outliers[shown:]), Tone: layout.Doubt, Text: "also unlike the rest."})
	}
	for _, s := range b.scattered[:min(len(b.scattered), shown)] {
		list = append(list, layout.Item{
			Tone: layout.Doubt, Then: "Next: Find out why, before you take these runs for a reference. Begin with the two at the ends.",
			Text: fmt.Sprintf("The units differ widely in %s: from %s on %s to %s on %s.", s.subject,
				s.amount(*s.lowest.figure(s.subject)), s.lowest.name, s.amount(*s.highest.figure(s.subject)), s.highest.name),
		})
	}
	return list
}

func (u *Unit) unlikeness(figures int) string {
	var parts []string
	for _, d := range u.Unlike[:min(len(u.Unlike), figures)] {
		parts = append(parts, fmt.Sprintf("%s is %s against %s", d.subject, d.amount(d.Value), d.amount(d.Others)))
	}
	return "Unlike the rest: " + strings.Join(parts, "; ") + "."
}

// setUpDiffers lists the settings that u has otherwise than all the units that are no outliers.
func (b *Batch) setUpDiffers(u *Unit) []string {
	const enough = 20
	others := where(b.Units, func(other *Unit) bool { return other.testID == u.testID && !other.Outlier && other.hasRun() })
	if len(others) == 0 {
		return nil
	}
	usual := report.Flatten(others[0].config)
	for _, other := range others[1:min(len(others), enough)] {
		theirs := report.Flatten(other.config)
		maps.DeleteFunc(usual, func(key, value string) bool { return theirs[key] != value })
	}
	return settingsUnlike(u, usual, len(groupBy(others, func(other *Unit) string { return other.setupID })) == 1)
}

// cautions say where the rows are not what they seem.
func (b *Batch) cautions() (lines []string) {
	units := where(b.Units, func(u *Unit) bool { return u.hasRun() && !u.Untested })
	if n := len(groupBy(units, func(u *Unit) string { return u.testID })); n > 1 {
		lines = append(lines, fmt.Sprintf("These runs are of %d different tests. A unit is held only against those with its own.", n))
	}
	if b.copies > 0 {
		lines = append(lines, "Some folders hold copies of one run. Each run counts once.")
	}
	if again := where(b.Units, func(u *Unit) bool { return len(u.OtherRuns) > 0 }); len(again) > 0 {
		lines = append(lines, "A unit with more than one run counts once, by its worst test: "+names(again)+".")
	}
	unnamed := where(units, func(u *Unit) bool { return !u.expected && u.Serial == "" })
	if len(unnamed) > 1 && len(groupBy(unnamed, func(u *Unit) string { return u.Host + "\x00" + u.Site })) == 1 {
		lines = append(lines, "These runs all have one host name, so each counts as a unit. To tell units apart, set EDGESOAK_HOST on each.")
	}
	if len(groupBy(units, func(u *Unit) string { return strconv.FormatBool(u.simulated) })) > 1 {
		lines = append(lines, "Some of these runs are simulated, and say nothing about real hardware.")
	}
	return lines
}

func (u *Unit) remark() string {
	text := u.Reason
	if u.Outlier && u.AgainstGolden == nil {
		text += " " + u.unlikeness(1)
	}
	return strings.TrimSpace(text)
}
