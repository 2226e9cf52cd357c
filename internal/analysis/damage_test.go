package analysis

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/trace"
)

// spoil writes the run, changes one of its files and analyses it.
func (f *fixture) spoil(name string, change func([]byte) []byte) result {
	path := filepath.Join(f.write(), name)
	content, err := os.ReadFile(path)
	f.must(err)
	f.must(os.Remove(path))
	f.must(os.WriteFile(path, change(content), 0o600))
	return analyse(f.t, f.dir)
}

func TestLostOutcomesLeaveNoRates(t *testing.T) {
	f := newFixture(t)
	f.plan("B")
	for _, row := range f.replies("B", 1000, 5) {
		f.event(trace.Event{ElapsedMS: row.SentMS, Kind: trace.EventSend, Group: "B", RequestID: row.ID})
	}
	f.meter("dc", "dc_input", 100, always(10))
	f.spoil(trace.RequestsFile, func(content []byte) []byte {
		content[len(content)/2] ^= 1
		return content
	}).expect("B", figures{
		"attempts": 5, "window_s": 4, "power.mean_w": 10, "requests_per_s": nil, "tokens_per_s": nil, "goodput_tokens_per_s": nil,
	})
}

func TestAChangedManifestRejectsNothing(t *testing.T) {
	f := newFixture(t)
	f.plan("B")
	f.replies("B", 1000, 5)
	f.atMost("B", "ttft_ms.p50", 7654)
	r := f.spoil(trace.ManifestFile, func(content []byte) []byte { return bytes.Replace(content, []byte("7654"), []byte("7.54"), 1) })
	if r.Verdict != summary.Inconclusive || r.Criteria[0].Result != summary.Undecided || *r.Criteria[0].Max != 7.54 {
		t.Errorf("%s with %+v", r.Verdict, r.Criteria)
	}
}
