package reporttest

import (
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// NeverStart makes the run one that ended before its server was ready, and so has no record of that server.
func (r *Run) NeverStart() {
	r.Requests, r.Events, r.Stopped = nil, nil, true
	r.Manifest.Config.Engines = map[string]trace.Engine{manifest.DefaultEngine: {Kind: "llamacpp"}}
}
