package inference

import (
	"cmp"
	"context"
	"time"

	"edgesoak/inference/internal/driver"
)

// ReloadNumber names the number that is 1 on the row of a request that waited for its model to be loaded.
const ReloadNumber = driver.ReloadNumber

// The methods here concern a server that keeps several models and loads them on
// demand: Ollama, or llama-server as a router. For any other they do nothing.

func (s *Server) host() driver.Host {
	if hoster, ok := s.driver.(driver.Hoster); ok {
		return hoster.Host()
	}
	return nil
}

// leastLoadTime holds even under a short ReadyTimeout, which a plan may set to give up soon on a url.
const leastLoadTime = 2 * time.Minute

// withHost gives a step as long as a start may take.
func (s *Server) withHost(ctx context.Context, step func(driver.Host, context.Context) error) error {
	host := s.host()
	if host == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, max(cmp.Or(s.spec.ReadyTimeout, defaultReadyTimeout), leastLoadTime))
	defer cancel()
	if err := step(host, ctx); err != nil {
		return s.explain(err)
	}
	return nil
}

// Load returns when the model is in memory, and keeps it there. [Server.Identify] calls it.
func (s *Server) Load(ctx context.Context) error { return s.withHost(ctx, driver.Host.Load) }

// Unload returns when the model has left memory, so that the next request pays for loading it.
func (s *Server) Unload(ctx context.Context) error { return s.withHost(ctx, driver.Host.Unload) }

// Restore leaves an attached server with the models in memory that it had before the first Load.
func (s *Server) Restore(ctx context.Context) error {
	if !s.attached() {
		return nil
	}
	return s.withHost(ctx, driver.Host.Restore)
}

// OtherModels names the further models that the server has in memory.
func (s *Server) OtherModels(ctx context.Context) []string {
	host := s.host()
	if host == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	_, others, _ := host.Loaded(ctx) // with no answer there are none to name
	return others
}

// RunnerFile helps to find the process in which the server runs the model, if
// that is not the server's own. It is the name of a file on that process's command line, or "".
func (s *Server) RunnerFile() string {
	if host := s.host(); host != nil {
		return host.RunnerFile()
	}
	return ""
}
