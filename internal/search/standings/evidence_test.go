package standings

import (
	"testing"

	"edgesoak/internal/analysis"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/cutnote"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/record/seriesfile"
	"edgesoak/internal/search/decide"
)

func breach(metric string, value float64, n int, least, most *float64) summary.Criterion {
	return summary.Criterion{
		Group: "B", Metric: metric, Value: &value, N: &n, Min: least, Max: most, Result: summary.Fail,
		Findings: []summary.Finding{{Code: summary.CodeLimitBreached, Effect: summary.Rejects, Remedy: "Try less."}},
	}
}

// seen is a run of a search that began at 50 °C. Its group B stands for one of 60 requests.
type seen struct {
	breach summary.Criterion
	whole  bool
	startC float64
	rested bool
	alter  func(*summary.Summary)
}

func (s seen) trial() (trial decide.Trial) {
	result := &summary.Summary{Complete: true, Verdict: summary.Rejected, Criteria: []summary.Criterion{s.breach}}
	result.Run.TemperatureC = &summary.Level{Start: max(s.startC, 50), Min: max(s.startC, 50)}
	if s.alter != nil {
		s.alter(result)
	}
	entry := seriesfile.Run{Round: 1, Rested: s.rested}
	if s.whole {
		entry.Round = decide.Whole
	}
	test := manifest.Test{Groups: []manifest.Group{{Name: "B", SampleOf: &manifest.Sampled{Requests: 60}}}, Criteria: []manifest.Criterion{{}}}
	search := New("", &seriesfile.Series{StartC: new(50.0), Search: &seriesfile.Search{Group: "B"}})
	search.newEvidence(&analysis.Run{Summary: result, Manifest: &manifest.Manifest{Test: test}}, entry).judge(&trial)
	return trial
}

func TestWhatOneRunCanSayAgainstItsCandidate(t *testing.T) {
	var (
		hot       = breach("temperature_c.max", 82, 0, nil, new(65.0))
		slow      = breach("tpot_ms.p50", 90, 7, nil, new(30.0))
		large     = breach("peak_process_rss_bytes", 3e9, 0, nil, new(2e9))
		busy      = func(s *summary.Summary) { s.Findings = []summary.Finding{{Code: "idle_busy"}} }
		throttled = func(s *summary.Summary) { s.Run.ThrottledS = new(9.0) }
		reset     = func(cause cutnote.Cause) func(*summary.Summary) {
			return func(s *summary.Summary) { s.Complete, s.Reset = false, &cutnote.Note{Cause: cause} }
		}
	)
	const later, again, againWhenCool, out = "later in the queue", "a second try", "a second try on a cool board", "out"
	for name, c := range map[string]struct {
		seen
		want string
	}{
		"three times too slow":               {seen{breach: slow}, later},
		"one long pause":                     {seen{breach: breach("max_gap_ms.max", 900, 7, nil, new(100.0))}, later},
		"too hot after others":               {seen{breach: hot, startC: 80}, later},
		"too much memory":                    {seen{breach: large}, out},
		"a miss where all answers must pass": {seen{breach: breach("answer_pass_rate", 6.0/7, 7, new(1.0), nil)}, out},
		"6 misses where 6 of 60 may":         {seen{breach: breach("answer_pass_rate", 1.0/7, 7, new(0.9), nil)}, later},
		"7 misses where 6 of 60 may":         {seen{breach: breach("answer_pass_rate", 0, 7, new(0.9), nil)}, out},
		"a pulled plug":                      {seen{breach: slow, alter: reset(cutnote.PowerLoss)}, again},

		"whole: too slow":                    {seen{breach: slow, whole: true}, out},
		"whole: too slow on a busy board":    {seen{breach: slow, whole: true, alter: busy}, again},
		"whole: too large on a busy board":   {seen{breach: large, whole: true, alter: busy}, out},
		"whole: too hot from a cool start":   {seen{breach: hot, whole: true}, out},
		"whole: too hot after others":        {seen{breach: hot, whole: true, startC: 80}, againWhenCool},
		"whole: hotter than they explain":    {seen{breach: hot, whole: true, startC: 55}, out},
		"whole: too hot after a full rest":   {seen{breach: hot, whole: true, startC: 80, rested: true}, out},
		"whole: throttled after others":      {seen{breach: slow, whole: true, startC: 80, alter: throttled}, againWhenCool},
		"whole: throttled from a cool start": {seen{breach: slow, whole: true, alter: throttled}, out},
	} {
		trial, got := c.trial(), later
		switch {
		case trial.Out != "":
			got = out
		case trial.Fault != "" && trial.Warm:
			got = againWhenCool
		case trial.Fault != "":
			got = again
		}
		if got != c.want {
			t.Errorf("%s: %s, want %s (%s)", name, got, c.want, trial.Reason)
		}
	}
}

func TestAShortRunsTemperatureCountsFromWhereItBegan(t *testing.T) {
	hot := breach("temperature_c.max", 82, 0, nil, new(65.0))
	if own := (seen{breach: hot}).trial().Limits[0]; own.Over < 0.16 || !own.Final {
		t.Errorf("from a cool start: %+v", own)
	}
	if inherited := (seen{breach: hot, startC: 80}).trial().Limits[0]; inherited.Over > 0 || inherited.Final {
		t.Errorf("from a hot start: %+v", inherited)
	}
}

func TestASetUpThatLeaksDoesNotPassAPlanWithNoCriteria(t *testing.T) {
	leak := summary.Finding{Code: summary.CodeMemoryLeak, Effect: summary.Note, Value: new(3.0), Message: "still growing"}
	for want, findings := range map[bool][]summary.Finding{true: nil, false: {leak}} {
		measured := func(s *summary.Summary) { s.Verdict, s.Criteria, s.Findings = summary.Measured, nil, findings }
		trial := seen{whole: true, alter: measured}.trial()
		if trial.Passed != want || !want && trial.Reason != leak.Message {
			t.Errorf("with %+v: %+v", findings, trial)
		}
	}
}
