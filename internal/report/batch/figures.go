package batch

import (
	"slices"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/analysis/versus"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report"
)

// subject is a metric of a group, or of the whole run.
type subject struct {
	Group  string `json:"group"`
	Metric string `json:"metric"`
}

func (s subject) String() string { return strings.TrimSpace(s.Group + " " + s.Metric) }

func (s subject) amount(value float64) string { return report.Amount(s.Metric, value) }

type figure struct {
	subject
	value float64
}

// mainFigure is a figure in which units of one design should be alike.
type mainFigure struct {
	metric string
	// A unit is unlike the rest only if it differs both by this share and by this amount.
	share, amount float64
	// slack is a difference from the golden runs that is always allowed, since a healthy unit can show it.
	slack float64
	// worse says to the person at the line what a worse value means, and check what to look at.
	worse, check string
}

const (
	hottest   = "temperature_c.max"
	meanWatts = "power.mean_w"
	pace      = "tpot_ms.p50"
	latency   = "latency_ms.p50"
	passRate  = "answer_pass_rate"
	sameTop   = "fidelity.same_top_token"

	checkCooling = "Check that the thermal pad is in place with its film off, that the heat sink is screwed down, and that the fan turns."
	checkSpeed   = "Check that it has the right power supply and cable, and the right module."
	checkPower   = "Check that nothing extra is plugged in, and look for a damaged or hot part."
	checkImage   = "Flash its software again."
)

// Heat comes first, since it can be the cause of all the others.
var (
	ofTheRun = []mainFigure{
		{hottest, 0, 8, 0, "It runs too hot", checkCooling},
		{"throttled_s", 0.5, 5, 5, "It slowed itself down", checkCooling + " " + checkSpeed},
		{meanWatts, 0.15, 0.3, 0.3, "It draws too much power", checkPower},
	}
	ofTheIdle  = []mainFigure{{meanWatts, 0.2, 0.3, 0.3, "It draws too much power at rest", checkPower}}
	ofEachLoad = []mainFigure{
		{pace, 0.15, 1, 0, "It is too slow", checkSpeed},
		{"ttft_ms.p50", 0.15, 10, 10, "It is too slow to begin an answer", checkSpeed},
		{"first_audio_ms.p50", 0.15, 10, 10, "It is too slow to begin speaking", checkSpeed},
		{latency, 0.15, 10, 10, "It is too slow", checkSpeed},
		{"power.j_per_token", 0.15, 0, 0, "It uses too much energy", checkPower},
		{"peak_process_rss_bytes", 0.15, 32 << 20, 32 << 20, "It uses too much memory", checkImage},
		{passRate, 0.15, 0, 0, "It gives more wrong answers", checkImage},
		{"word_error_rate", 0.15, 0.02, 0.02, "It mishears more words", checkImage},
		{sameTop, 0.05, 0, 0, "Its answers are damaged", checkImage},
		{"fidelity.kl", 0.15, 0.02, 0.02, "Its answers are damaged", checkImage},
		{"fidelity.surprise", 0.15, 0.1, 0.1, "Its answers are damaged", checkImage},
	}
)

func mainFiguresOf(group string) []mainFigure {
	switch group {
	case summary.WholeRun:
		return ofTheRun
	case summary.IdleGroup:
		return ofTheIdle
	}
	return ofEachLoad
}

func (s subject) main() mainFigure {
	all := mainFiguresOf(s.Group)
	return all[slices.IndexFunc(all, func(m mainFigure) bool { return m.metric == s.Metric })]
}

// scale puts the figure's values in order of merit. Among units that do the same work, fewer watts are better.
func (s subject) scale(values []float64) versus.Scale {
	metric, err := metrics.Parse(s.Metric)
	if err != nil {
		return versus.Scale{}
	}
	return versus.ScaleFor(metric.Unit(), metric.Better(), values...)
}

func figuresOf(s *summary.Summary) (figures []figure) {
	groups := []*summary.Group{s.Run.AsGroup(summary.WholeRun), s.Idle.AsGroup(summary.IdleGroup)}
	for i, g := range s.Groups {
		if g.State == summary.StateDone && len(g.Voided) == 0 && g.Role != string(manifest.RoleRepeat) && s.Range(g.Parent) == nil {
			groups = append(groups, &s.Groups[i])
		}
	}
	for _, g := range groups {
		for _, main := range mainFiguresOf(g.Name) {
			if value := report.Sound(g, main.metric); value != nil {
				figures = append(figures, figure{subject{g.Name, main.metric}, *value})
			}
		}
	}
	return figures
}

func (u *Unit) figure(of subject) *float64 {
	if at := slices.IndexFunc(u.figures, func(f figure) bool { return f.subject == of }); at >= 0 {
		return &u.figures[at].value
	}
	return nil
}

// speed is the figure that stands for the units' speed: the first time per token, or else the first latency.
func (b *Batch) speed() (subject, bool) {
	for _, metric := range []string{pace, latency} {
		for _, u := range b.Units {
			if at := slices.IndexFunc(u.figures, func(f figure) bool { return f.Metric == metric }); at >= 0 && !u.Untested {
				return u.figures[at].subject, true
			}
		}
	}
	return subject{}, false
}
