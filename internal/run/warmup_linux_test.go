package run

import (
	"testing"
	"time"

	"edgesoak/internal/plan"
)

func TestOnlyAServerThatMayBeLoadingGetsMinutesToAnswer(t *testing.T) {
	attached := plan.Engine{URL: "http://127.0.0.1:1"}
	patient := plan.Engine{URL: attached.URL, ReadyTimeout: time.Hour}
	launched := plan.Engine{ReadyTimeout: 5 * time.Minute}
	for name, c := range map[string]struct {
		engine        plan.Engine
		build         string
		loaded, known bool
		want          time.Duration
	}{
		"attached, and silent about its model": {engine: attached},
		"the same, with a ready_timeout":       {engine: patient, want: time.Hour},
		"Ollama":                               {engine: attached, build: "Ollama API 0.9.0", want: 10 * time.Minute},
		"launched, and silent":                 {engine: launched},
		"launched, and not loaded":             {engine: launched, known: true, want: 5 * time.Minute},
		"loaded":                               {engine: patient, loaded: true, known: true},
	} {
		if got := timeToLoad(&c.engine, c.build, c.loaded, c.known); got != c.want {
			t.Errorf("%s: %v, want %v", name, got, c.want)
		}
	}
}
