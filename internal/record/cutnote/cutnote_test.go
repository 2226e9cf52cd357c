package cutnote

import "testing"

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"run_id": "a", "cause": "watchdog", "reason": "BCCPLEXWDT", "last": {"power_w": 14.2, "open_requests": ["r1"]}}`))
	f.Add([]byte(`{"run_id": "b", "cause": "watchdog"}`))
	f.Add([]byte(`{"run_id": "a", "cause": "gremlins"}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		if note, err := parse(text, "a"); err == nil && (note.RunID != "a" || causes[note.Cause].words == "" || note.Last.Load() == "") {
			t.Errorf("took %+v", note)
		}
	})
}
