//go:build linux

package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"edgesoak/internal/plan"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// prepare makes sure that the path is up, and has been warmed since any of it
// last started. It reports false if the lane cannot go on.
func (l *lane) prepare(ctx context.Context) ([]*life, bool) {
	l.warming.Lock()
	defer l.warming.Unlock()
	if l.broken.Load() {
		return nil, false
	}
	lives, err := l.bringUp(ctx)
	if err != nil {
		l.fail(ctx, "restart", err)
		return nil, false
	}
	if !slices.Equal(lives, l.warmed) {
		if err := l.warmUp(ctx, lives); err != nil {
			l.fail(ctx, "warmup", fmt.Errorf("the warm-up failed: %w", err))
			return nil, false
		}
		l.warmed = lives
	}
	return lives, true
}

func (l *lane) bringUp(ctx context.Context) (lives []*life, err error) {
	lives = make([]*life, len(l.path))
	for i := len(l.path) - 1; i >= 0; i-- {
		if lives[i], err = l.path[i].ensure(ctx); err != nil {
			return nil, err
		}
	}
	return lives, nil
}

func (l *lane) warmUp(ctx context.Context, lives []*life) error {
	if l.group.Cache == manifest.CacheHit {
		return l.prime(ctx, lives)
	}
	count := l.group.Warmup
	if l.Trial {
		count = min(count, 1)
	}
	for range count {
		if err := l.askHarmlessly(ctx, lives, 0); err != nil {
			return err
		}
	}
	return nil
}

// askHarmlessly gets an answer that does not flatter the group. Decision servers
// keep no cache, and take only their own kind of body. A file that one refuses
// is for the group's figures to show, so the next is tried.
func (l *lane) askHarmlessly(ctx context.Context, lives []*life, maxTokens int) error {
	const mostTried = 16
	questions := []question{warmupQuestion}
	if l.group.Kind == manifest.KindDecision {
		questions = questionsOf(l.plan, l.group)
	}
	var first error
	for _, q := range questions[:min(len(questions), mostTried)] {
		request, err := l.rehearse(ctx, lives, q, maxTokens)
		if request.ErrorCode == trace.ErrorEmpty && err != nil && maxTokens > 0 {
			// A product that hides its model's reasoning has nothing to show after a few tokens.
			request, err = l.rehearse(ctx, lives, q, 0)
		}
		if err == nil {
			return nil
		}
		if l.group.Via == manifest.ViaProduct {
			err = fmt.Errorf("%w (it was asked %q, and must give some answer)", err, q.Text)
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
func (l *lane) prime(ctx context.Context, lives []*life) error {
	const mostRounds = 3
	width := max(l.group.Concurrency, l.group.MaxInFlight)
	if slots := l.manifest.Config.Engines[l.group.Engine].Slots; slots != nil {
		width = min(width, *slots)
	}
	width = max(width, 1)
	for range mostRounds {
		faults, hits := make([]error, width), make([]bool, width)
		var round sync.WaitGroup
		for i := range width {
			round.Go(func() {
				var request trace.Request
				request, faults[i] = l.rehearse(ctx, lives, l.deck.first(), 0)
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

// rehearse sends a request that enters no figure. A maxTokens of 0 is the group's.
func (l *lane) rehearse(ctx context.Context, lives []*life, q question, maxTokens int) (trace.Request, error) {
	call := q.call(l.group, l.plan.Test.Seed)
	if maxTokens > 0 {
		call.MaxTokens = min(call.MaxTokens, maxTokens)
	}
	call.Timeout = max(call.Timeout, l.rehearsalPatience(ctx))
	request := l.attempt(ctx, lives, q, call, trace.Request{Group: trace.WarmupGroup})
	// A model that is still reasoning at its token limit has shown that it works.
	generated := request.OutputTokens != nil && *request.OutputTokens > 0 || request.FirstTokenMS != nil
	if request.Status == trace.StatusSuccess || request.ErrorCode == trace.ErrorEmpty && generated {
		return request, nil
	}
	if request.Status == trace.StatusTimeout {
		return request, fmt.Errorf("no whole answer came within %v; if it needs longer, raise timeout", call.Timeout)
	}
	if request.Error == "" {
		return request, errors.New(string(request.Status))
	}
	return request, errors.New(request.Error)
}

// rehearsalPatience lets a group whose timeout is too short show that in its
// own figures, and gives a server that loads on demand its time to load.
func (l *lane) rehearsalPatience(ctx context.Context) time.Duration {
	const patience = 30 * time.Second
	engine := l.plan.Engine(l.group.Engine)
	if engine == nil {
		return patience
	}
	loaded, known := l.engine(engine.Name).http.Resident(ctx)
	return max(patience, timeToLoad(engine, l.manifest.Config.Engines[engine.Name].Build, loaded, known))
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
