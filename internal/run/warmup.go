//go:build linux

package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"edgesoak/internal/plan"
	"edgesoak/internal/plan/workload"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// prepare makes sure that the path is up, and has been warmed since any of it
// last started. It reports false if the group cannot go on.
func (s *sender) prepare(ctx context.Context) (instances, bool) {
	s.warming.Lock()
	defer s.warming.Unlock()
	if s.broken.Load() {
		return nil, false
	}
	running, err := s.bringUp(ctx)
	if err != nil {
		s.fail(ctx, "restart", err)
		return nil, false
	}
	if !slices.Equal(running, s.warmed) {
		s.checkLaunch(ctx, false)
		if err := s.warmUp(ctx, running); err != nil {
			s.fail(ctx, "warmup", fmt.Errorf("the warm-up failed: %w", err))
			return nil, false
		}
		s.warmed = running
	}
	return running, true
}

func (s *sender) warmUp(ctx context.Context, running instances) error {
	if s.group.Cache == manifest.CacheHit {
		return s.prime(ctx, running)
	}
	count := s.group.Warmup
	if s.trial {
		count = min(count, 1)
	}
	for range count {
		if err := s.sendWarmup(ctx, running, 0); err != nil {
			return err
		}
	}
	return nil
}

// sendWarmup gets an answer that does not flatter the group. A maxTokens of 0 is the group's.
func (s *sender) sendWarmup(ctx context.Context, running instances, maxTokens int) error {
	var first error
	for i, q := range s.source.Warmups() {
		if maxTokens > 0 {
			q.Call.MaxTokens = min(q.Call.MaxTokens, maxTokens)
		}
		request, err := s.rehearse(ctx, running, q)
		if request.ErrorCode == trace.ErrorEmpty && err != nil && maxTokens > 0 {
			// A product that hides its model's reasoning has nothing to show after a few tokens.
			request, err = s.rehearse(ctx, running, s.source.Warmups()[i])
		}
		if isProbe := maxTokens > 0; err == nil && isProbe && request.AnsweredAs != "" && request.AnsweredAs != trace.Unknown {
			return fmt.Errorf("it answered as %q, not as the plan's model; load that model, or set model to what is served", request.AnsweredAs)
		} else if err == nil {
			return nil
		}
		if s.group.Via == manifest.ViaProduct && q.Call.Text != "" {
			err = fmt.Errorf("%w (it was asked %q, and must give some answer)", err, q.Call.Text)
		}
		if request.HTTPStatus == http.StatusNotFound && q.Call.Route != "" {
			err = fmt.Errorf("%w; the server may have no route %s, which needs a build and a model that serve it", err, q.Call.Route)
		}
		first = cmp.Or(first, err)
		if !slices.Contains([]trace.ErrorCode{trace.ErrorHTTP, trace.ErrorInvalidBody, trace.ErrorTruncated}, request.ErrorCode) {
			break
		}
	}
	return first
}

// prime puts the group's prompt in every slot that the group can reach. The
// requests of a round may fail to overlap and so share a slot; a round that is
// all hits is the sign that no empty slot was met.
func (s *sender) prime(ctx context.Context, running instances) error {
	const mostRounds = 3
	width := max(s.group.Concurrency, s.group.MaxInFlight)
	if s.engine != nil && s.engine.identity.Slots != nil {
		width = min(width, *s.engine.identity.Slots)
	}
	width = max(width, 1)
	for range mostRounds {
		faults, hits := make([]error, width), make([]bool, width)
		var round sync.WaitGroup
		for i := range width {
			round.Go(func() {
				var request trace.Request
				request, faults[i] = s.rehearse(ctx, running, s.source.Primer())
				hits[i] = request.CachedTokens == nil || request.InputTokens == nil || *request.CachedTokens >= *request.InputTokens-1
			})
		}
		round.Wait()
		if err := errors.Join(faults...); err != nil || width == 1 || !slices.Contains(hits, false) {
			return err
		}
	}
	return nil // the analysis checks what the measured requests really met
}

// rehearse sends a request that enters no figure.
func (s *sender) rehearse(ctx context.Context, running instances, q workload.Request) (trace.Request, error) {
	if q.Err != nil {
		return trace.Request{}, q.Err
	}
	q.Call.Timeout = max(q.Call.Timeout, s.rehearsalPatience(ctx))
	request := s.attempt(ctx, running, q, trace.Request{Group: trace.WarmupGroup})
	// A model that is still reasoning at its token limit has shown that it works.
	generated := request.OutputTokens != nil && *request.OutputTokens > 0 || request.FirstTokenMS != nil
	if request.Status == trace.StatusSuccess || request.ErrorCode == trace.ErrorEmpty && generated && request.FirstContentMS == nil {
		return request, nil
	}
	if request.Status == trace.StatusTimeout {
		return request, fmt.Errorf("no whole answer came within %v; if it needs longer, raise timeout", q.Call.Timeout)
	}
	if request.Error == "" {
		return request, errors.New(string(request.Status))
	}
	return request, errors.New(request.Error)
}

// rehearsalPatience lets a group whose timeout is too short show that in its
// own figures, and gives a server that loads on demand its time to load.
func (s *sender) rehearsalPatience(ctx context.Context) time.Duration {
	const patience = 30 * time.Second
	engine := s.plan.Engine(s.group.Engine)
	if engine == nil {
		return patience
	}
	loaded, known := s.engine.http.Resident(ctx)
	return max(patience, timeToLoad(engine, s.engine.identity.Build, loaded, known))
}

// timeToLoad is how long a request may have to wait for the model. With no sign
// that it has to, only the plan grants any: a hang should not cost ten minutes.
func timeToLoad(engine *plan.Engine, build string, loaded, known bool) time.Duration {
	switch {
	case known && loaded:
		return 0
	case known || strings.HasPrefix(build, "Ollama"):
		return cmp.Or(engine.ReadyTimeout, 10*time.Minute)
	case engine.URL != "":
		return engine.ReadyTimeout
	}
	return 0
}
