package standings

import (
	"strings"
	"testing"
)

func TestAWinnerThatSaysLessIsPointedOut(t *testing.T) {
	for _, c := range []struct {
		metric string
		tokens float64
		noted  bool
	}{{"latency_ms.p50", 20, true}, {"latency_ms.p50", 39, false}, {"ttft_ms.p50", 20, false}} {
		s := example("q4.gguf")
		s.Metric = c.metric
		for i := range s.Runs {
			s.Runs[i].ReplyTokens = 40
		}
		s.Runs[4].ReplyTokens = c.tokens
		if notes := strings.Join(s.Report().Notes, " "); strings.Contains(notes, "replies were shorter") != c.noted {
			t.Errorf("%+v: %s", c, notes)
		}
	}
}
