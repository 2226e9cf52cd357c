//go:build linux

package run

import (
	"context"

	"edgesoak/inference"
	"edgesoak/internal/plan"
	"edgesoak/internal/run/supervisor"
	"edgesoak/trace"
)

// server is something that takes requests: an engine, or the product.
type server struct {
	*supervisor.Supervisor
	name    string
	subject string // its name in the telemetry
	// do makes one request. A product's program is given the address of the engine behind it.
	do func(ctx context.Context, call inference.Call, engineURL string) trace.Request
	// http is nil for a product's program.
	http *inference.Server

	// The set-up learns this of an engine.
	identity trace.Engine
	launches *launchWatch
}

func (r *runner) newEngine(engine plan.Engine, http *inference.Server) *server {
	s := &server{name: engine.Name, subject: engine.Subject(), http: http, launches: newLaunchWatch(http, r.rec.hider)}
	s.do = func(ctx context.Context, call inference.Call, _ string) trace.Request { return http.Do(ctx, call) }
	s.Supervisor = supervisor.New(http, r.supervision(s, "engine "+s.name))
	return s
}

// supervision connects the supervisor of s to the run's record.
func (r *runner) supervision(s *server, title string) supervisor.Config {
	config := supervisor.Config{
		Name: s.name, Title: title,
		Clock: r.journal.clock, Emit: r.journal.event, Say: r.journal.say,
		Warn:      func(group, code, message string) { r.journal.announce(trace.EventWarning, group, code, "%s", message) },
		Group:     r.progress.group,
		Track:     func(pid int) { r.rec.sampler.Track(s.subject, pid) },
		OOMKilled: func(pid int) bool { return r.rec.memory.Killed(pid) },
	}
	if s.http != nil {
		config.URL = s.http.URL
	}
	return config
}
