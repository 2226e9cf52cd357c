package report

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/analysis"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report/layout"
	"edgesoak/trace"
)

// findings fill the verdict box: why the run has its verdict, and what to do next.
func (r *run) findings() (list layout.List) {
	all := reasons(r.Summary)
	death, lastWords := r.firstDeath()
	for _, why := range all {
		item := why.item()
		item.Then, item.Label = "Next: "+item.Then, human.Clip(r.manifest.Descriptions[why.Group], 60)
		counts := func(metric string) bool {
			return slices.ContainsFunc(why.criteria, func(c summary.Criterion) bool { return c.Metric == metric })
		}
		if death != nil && (counts("engine_exits") || counts("restart_failures")) {
			item.Text += " " + deathWords(death, lastWords)
			item.Quote, item.Moment, death = lastWords, instant("server exit", death.ElapsedMS), nil
		}
		// Reasons with one remedy share an item.
		at := slices.IndexFunc(list, func(other layout.Item) bool { return other.Then == item.Then && other.Label == item.Label })
		switch {
		case len(why.criteria) == 1 && followsFromDeaths(r.Summary, why.criteria[0]):
		case at >= 0 && item.Moment == nil && list[at].Moment == nil:
			list[at].Text += " " + item.Text
		default:
			list = append(list, item)
		}
	}
	if len(all) == 0 && r.Mode != manifest.ModeRecord {
		list = append(list, r.nextStep())
	}
	// Throttling is the likeliest trouble of a board in a box, so it is named even where no limit was set on it.
	if f := r.finding(summary.CodeThrottled); f != nil &&
		!slices.ContainsFunc(all, func(why reason) bool { return why.Code == summary.CodeSlowedByThrottling }) {
		list = append(list, layout.Item{Tone: layout.Doubt, Text: capital(sentence(f.Message)), Then: "Next: " + f.Remedy})
	}
	if death != nil {
		list = append(list, layout.Item{
			Tone: layout.Doubt, Text: "A server died. " + deathWords(death, lastWords), Quote: lastWords,
			Moment: instant("server exit", death.ElapsedMS),
		})
	}
	return list
}

// followsFromDeaths reports whether a criterion counts only requests that a server took with it, in a run that fails for that anyway.
func followsFromDeaths(s *summary.Summary, c summary.Criterion) bool {
	g := s.Group(c.Group)
	return c.Implicit && c.Metric == "failure_rate" && c.Result == summary.Fail && g != nil &&
		g.Errors[string(trace.ErrorEngineExit)]+g.Errors[string(trace.ErrorOOMKill)] == g.Attempts-g.Success &&
		slices.ContainsFunc(s.Criteria, func(c summary.Criterion) bool {
			return c.Result == summary.Fail && (c.Metric == "engine_exits" || c.Metric == "oom_kills")
		})
}

func instant(name string, ms float64) *layout.Span {
	return &layout.Span{Name: name, FromMS: ms, ToMS: ms}
}

func deathWords(death *trace.Event, lastWords []string) string {
	text := sentence("At " + human.Clock(death.ElapsedMS) + ", " +
		human.Clip(cmp.Or(death.Message, "it ended: "+words(death.Reason)), maxMessage))
	if death.Message == analysis.LeftOut {
		return "The first death was at " + human.Clock(death.ElapsedMS) + "."
	}
	if len(lastWords) == 0 {
		return text + " The run has no output from it."
	}
	return text + " Its last output:"
}

// firstDeath returns the first unplanned exit of a server, or nil, and the last lines that it printed.
func (r *run) firstDeath() (*trace.Event, []string) {
	const lines, lateMS = 3, 500
	at := slices.IndexFunc(r.analysed.Mishaps, func(e trace.Event) bool { return e.Kind == trace.EventServerExit })
	if at < 0 {
		return nil, nil
	}
	death := &r.analysed.Mishaps[at]
	// Its output may be read a little after its exit, but what follows the next start is the next server's.
	untilMS := death.ElapsedMS + lateMS
	for e := range r.record.Events() {
		if e.Kind == trace.EventServerStart && e.Source == death.Source && e.ElapsedMS >= death.ElapsedMS {
			untilMS = min(untilMS, e.ElapsedMS)
			break
		}
	}
	var last []string
	for line := range r.record.Log() {
		head, text, _ := strings.Cut(strings.TrimPrefix(line, "["), "] ")
		stamp, source, _ := strings.Cut(head, " ")
		ms, err := strconv.ParseFloat(stamp, 64)
		if err == nil && source == death.Source && ms < untilMS+1 && strings.TrimSpace(text) != "" {
			last = append(last[max(len(last)-lines+1, 0):], human.Clip(text, maxMessage))
		}
	}
	return death, last
}

// nextStep is for a run with nothing to mend.
func (r *run) nextStep() layout.Item {
	lacks := func(code string) bool { return slices.Contains(r.NotCovered, code) }
	item := layout.Item{Tone: VerdictTone(r.Verdict), Text: "Every criterion passed."}
	if c := Tightest(r.Summary); c != nil {
		item.Text += " The least margin (" + MarginText(*c) + "): " + sentence(CriterionWords(*c))
	}
	switch {
	case r.Mode == manifest.ModeTrial:
		item.Text, item.Then = "A trial only shows what the full run would take.",
			"Mend anything that the projection finds too few or too slow, then run the plan without --trial."
		if short := r.shortOfSamples(); short != nil {
			item.Tone, item.Text = layout.Doubt, "The full run is expected to get too few samples for "+human.Some(short, 3)+"."
			item.Then = "Raise that group's requests or duration, or mend the cause that the projection gives. Then run the plan without --trial."
		}
	case len(r.manifest.Test.Criteria) == 0:
		item.Text, item.Then = "The plan sets no limit, so nothing passed or failed.",
			"Decide what your product needs, and add a [[criterion]] for it to a plan ('edgesoak init' writes one)."
	case r.Verdict == summary.Measured:
		item.Then = "Add a group that goes through the server or the product, with a criterion on it."
	case lacks(summary.NotCoveredProductPrompts):
		item.Then = "Put your product's own prompts into the plan, and run again before you decide."
	case lacks(summary.NotCoveredSteadyState):
		item.Then = "Before you ship, add a long group with a steady rule and a limit on it, to see the device when it is warm."
	case lacks(summary.NotCoveredProductPath):
		item.Then = "Before you ship, test through the product itself too (via = \"product\"), and on more than one unit."
	default:
		item.Then = "Run the plan on more units, and keep this run as a baseline for 'edgesoak compare --gate'."
	}
	item.Then = "Next: " + item.Then
	return item
}

// shortOfSamples names the criteria that a trial expects to get too few samples.
func (r *run) shortOfSamples() (names []string) {
	if r.Trial == nil {
		return nil
	}
	for _, c := range r.Trial.Criteria {
		if c.ExpectedN != nil && !c.Enough {
			names = append(names, joinKnown(" ", c.Group, c.Metric))
		}
	}
	return names
}

// notCovered says what the verdict does not speak for: what was never run, what had no sensor, and what had no limit.
func (r *run) notCovered(withSensors bool) string {
	planned := func(is func(manifest.Group) bool) bool { return slices.ContainsFunc(r.manifest.Test.Groups, is) }
	wasRun := map[string]bool{
		summary.NotCoveredProductPath: planned(func(g manifest.Group) bool { return g.Via == manifest.ViaProduct }),
		summary.NotCoveredSteadyState: planned(func(g manifest.Group) bool { return g.Steady != nil }),
		summary.NotCoveredColdStart:   planned(func(g manifest.Group) bool { return g.Cold }),
	}
	var unrun, unmeasured, unlimited, others []string
	if r.Run.TemperatureC == nil {
		unmeasured = append(unmeasured, "temperature")
	}
	for _, code := range r.NotCovered {
		switch ran, needsGroup := wasRun[code]; {
		case code == summary.NotCoveredProductPrompts:
			others = append(others, "Starter prompts stood in for the product's own.")
		case code == summary.NotCoveredEnclosure:
			others = append(others, "No enclosure was declared.")
		case code == summary.NotCoveredPower && len(r.Run.Meters) == 0:
			unmeasured = append(unmeasured, "power")
		case code == summary.NotCoveredAnswerQuality && r.finding(summary.CodeAnswersNotChecked) != nil: // the headline says so
		case needsGroup && !ran:
			unrun = append(unrun, words(code))
		default:
			unlimited = append(unlimited, words(code))
		}
	}
	if !withSensors {
		unmeasured = nil
	}
	list := func(head string, names []string) string { return labelled(head, strings.Join(names, ", "), ".") }
	return joinKnown(" ", list("Not run: ", unrun), list("Not measured: ", unmeasured),
		list("No limit was set on: ", unlimited), strings.Join(others, " "))
}

// Brief is one screen, or one printed page: the verdict and its reasons, the
// least margin, what was left unjudged, and the next step.
func (r *Report) Brief() *layout.Document {
	d := r.verdictBox(true, false) // its last line has all that was not measured
	listed, _ := listedCriteria(r.Summary)
	if c := Tightest(r.Summary); c != nil && len(reasons(r.Summary)) > 0 {
		d.Summary = append(d.Summary, "Least margin ("+MarginText(*c)+"): "+sentence(CriterionWords(*c)))
	}
	var open []string
	for _, c := range listed {
		if c.Result == summary.Undecided {
			open = append(open, joinKnown(" ", c.Group, c.Metric))
		}
	}
	for _, line := range []string{labelled("Not judged: ", human.Some(open, 3), "."), r.notMeasuredInShort()} {
		if line != "" {
			d.Summary = append(d.Summary, line)
		}
	}
	return d
}

// notMeasuredInShort fits a line of a terminal.
func (r *run) notMeasuredInShort() string {
	const room = 96
	if whole := r.notMeasured(); len(whole) <= room {
		return whole
	}
	var names []string
	for _, absence := range r.NotMeasured {
		name := absence.Subject
		if name != absence.What {
			name += " in part"
		}
		if name = human.Clip(name, 40); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for n := len(names); ; n-- {
		if line := labelled("Not measured: ", human.Some(names, n), " (--format md says why)."); len(line) <= room || n == 1 {
			return line
		}
	}
}
