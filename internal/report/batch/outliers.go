package batch

import (
	"cmp"
	"math"
	"slices"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report"
)

// subject is a metric of a group, or of the whole run.
type subject struct {
	Group  string `json:"group"`
	Metric string `json:"metric"`
}

type figure struct {
	subject
	value float64
}

// Deviation is a figure in which a unit is unlike the others.
type Deviation struct {
	subject
	Value float64 `json:"value"`
	// Others is the median of the other units.
	Others float64 `json:"others"`
	// size is the distance from them, in multiples of the least that counts.
	size float64
}

// watched is a figure in which units of one design should be alike. A smaller
// difference than both share and amount never counts, however alike the others are.
type watched struct {
	metric        string
	share, amount float64
}

const (
	hottest   = "temperature_c.max"
	meanWatts = "power.mean_w"
)

var (
	ofTheRun   = []watched{{hottest, 0, 8}, {meanWatts, 0.15, 0.3}, {"throttled_s", 0.5, 5}}
	ofTheIdle  = []watched{{meanWatts, 0.2, 0.3}}
	ofEachLoad = []watched{
		{"ttft_ms.p50", 0.15, 10}, {"tpot_ms.p50", 0.15, 1}, {"latency_ms.p50", 0.15, 10},
		{"power.j_per_token", 0.15, 0}, {"peak_process_rss_bytes", 0.15, 32 << 20},
	}
)

func watchedIn(group string) []watched {
	switch group {
	case summary.WholeRun:
		return ofTheRun
	case summary.IdleGroup:
		return ofTheIdle
	}
	return ofEachLoad
}

func figuresOf(s *summary.Summary) (figures []figure) {
	groups := []*summary.Group{s.Run.AsGroup(summary.WholeRun), s.Idle.AsGroup(summary.IdleGroup)}
	for i, g := range s.Groups {
		if g.State == summary.StateDone && len(g.Voided) == 0 && g.Role != string(manifest.RoleRepeat) && s.Range(g.Parent) == nil {
			groups = append(groups, &s.Groups[i])
		}
	}
	for _, g := range groups {
		for _, w := range watchedIn(g.Name) {
			if value := report.Sound(g, w.metric); value != nil {
				figures = append(figures, figure{subject{g.Name, w.metric}, *value})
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

// findOutliers holds each unit against those that ran the same test.
func (b *Batch) findOutliers() {
	type key struct {
		testID    string
		simulated bool
		subject
	}
	type reading struct {
		unit  *Unit
		value float64
	}
	readings := map[key][]reading{}
	for _, u := range b.Units {
		for _, f := range u.figures {
			// A run that ended early has the whole run's figures of another time. A peak that it did reach still counts.
			if u.complete || f.Group != summary.WholeRun || f.Metric == hottest && u.Verdict == summary.Rejected {
				k := key{u.testID, u.simulated, f.subject}
				readings[k] = append(readings[k], reading{u, f.value})
			}
		}
	}
	for k, all := range readings {
		rules := watchedIn(k.Group)
		rule := rules[slices.IndexFunc(rules, func(w watched) bool { return w.metric == k.Metric })]
		slices.SortStableFunc(all, func(a, b reading) int { return cmp.Compare(a.value, b.value) })
		values := make([]float64, len(all))
		for i, r := range all {
			values[i] = r.value
		}
		for i, d := range rule.deviations(values) {
			d.subject = k.subject
			all[i].unit.Outlier, all[i].unit.Unlike = true, append(all[i].unit.Unlike, d)
		}
	}
	for _, u := range b.Units {
		slices.SortFunc(u.Unlike, func(a, b Deviation) int {
			return cmp.Or(cmp.Compare(b.size, a.size), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Metric, b.Metric))
		})
	}
}

// deviations finds, by their index, the sorted values that lie more than five
// robust standard deviations from the median of the others. Of two values,
// neither is the usual one, so it names the higher if they are twice the least difference apart.
func (w watched) deviations(sorted []float64) map[int]Deviation {
	const spreads, many = 5, 20
	found := map[int]Deviation{}
	centre, spread := centreAndSpread(sorted)
	for i, value := range sorted {
		if len(sorted) <= 2 && i == 0 {
			continue
		}
		if len(sorted) < many { // among many, one value moves neither
			centre, spread = centreAndSpread(slices.Delete(slices.Clone(sorted), i, i+1))
		}
		least := max(w.share*math.Abs(centre), w.amount)
		if len(sorted) == 2 {
			least *= 2
		}
		if distance := math.Abs(value - centre); distance > max(least, spreads*spread) && least > 0 {
			found[i] = Deviation{Value: value, Others: summary.Round(centre), size: distance / least}
		}
	}
	// Two camps of like size are no outliers.
	if len(sorted) > 2 && 2*len(found) >= len(sorted) {
		return nil
	}
	return found
}

// centreAndSpread gives the median, and the median distance from it scaled to a normal standard deviation.
func centreAndSpread(sorted []float64) (centre, spread float64) {
	median := func(sorted []float64) float64 { return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2 }
	centre = median(sorted)
	distances := make([]float64, len(sorted))
	for i, value := range sorted {
		distances[i] = math.Abs(value - centre)
	}
	slices.Sort(distances)
	return centre, 1.4826 * median(distances)
}
