package analysis

import (
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// warnOfHiddenWaits names each criterion that holds only because users gave up
// on the slow replies. Abandoned requests enter no figure, so nothing else shows it.
func (a *analyser) warnOfHiddenWaits() {
	for _, c := range a.Summary.Criteria {
		g := a.find(c.Group)
		metric, err := metrics.Parse(c.Metric)
		if c.Result != summary.Pass || g == nil || err != nil || a.Summary.Group(c.Group).Abandoned == 0 {
			continue
		}
		isWait := metric.Unit() == metrics.Millis && c.Max != nil && !metric.Row.OfAttempts
		isAttainment := metric.Unit() == metrics.Share && metric.Needs(metrics.Schedule)
		if !metric.OfRequests() || !isWait && !isAttainment {
			continue
		}
		value := lookUpAgain(g, metric, func(s *extent) summary.Figures {
			return describeRequests(g.plan, s.requests.Amended(answerOnLeaving), s.dropped, s.windowS())
		})
		if breached(manifest.Criterion{Min: c.Min, Max: c.Max}, value) {
			a.addWarning("abandoned_hide_waits", c.Group, "%s holds only because abandoned requests are left out: with the time that their users had waited, it is %s at best; judge it in a group without cancel",
				c.Metric, human.Short(*value))
		}
	}
}

// answerOnLeaving gives an abandoned request the best end that it could have had: done as its user left.
func answerOnLeaving(r *Request) {
	if !r.Abandoned {
		return
	}
	r.Abandoned, r.Status, r.LatencyMS = false, trace.StatusSuccess, metrics.Between(r.SentMS, r.DoneMS)
	if r.Traits.Streams && !known(r.TTFTMS) {
		r.TTFTMS = r.LatencyMS
	}
}
