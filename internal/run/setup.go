//go:build linux

package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"edgesoak/inference"
	"edgesoak/internal/analysis"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// setUp does all that comes before the first group, the cheap checks first.
func (r *runner) setUp(ctx context.Context) error {
	steps := []func(context.Context) error{
		r.checkBoard, r.listenForMarks, r.findServers, r.findBackground, r.findTools, r.hashFiles, r.startServers,
		r.checkTracking, func(context.Context) error { return r.rec.freeze() },
		r.checkPrompts, r.loadModels, r.checkReference, r.measureIdle, r.probe, r.calibrate, r.probeCuts,
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	return nil
}

func (r *runner) checkBoard(context.Context) error {
	err := errors.Join(unmet(r.plan.Require.UnmetByBoard(r.rec.manifest.Config.Board)), analysis.CheckSensors(&r.rec.manifest))
	if err == nil && r.rec.Check != nil {
		err = r.rec.Check(r.rec.manifest)
	}
	if err != nil {
		return RigError{err}
	}
	return nil
}

func unmet(requirements []string) error {
	if len(requirements) == 0 {
		return nil
	}
	return errors.New(strings.Join(requirements, "\n"))
}

func (r *runner) findServers(context.Context) error {
	for _, engine := range r.plan.Engines {
		spec, err := r.plan.EngineSpec(engine)
		if err != nil {
			return err
		}
		spec.Log = r.rec.writer.Log(engine.Name)
		http, err := inference.New(spec, r.journal.clock)
		if err != nil {
			return err
		}
		r.engines = append(r.engines, r.newEngine(engine, http))
	}
	return r.findProduct()
}

// servers lists the engines, then the product that may depend on them.
func (r *runner) servers() []*server {
	if r.product == nil {
		return r.engines
	}
	return append(slices.Clone(r.engines), r.product.server)
}

func (r *runner) hashFiles(ctx context.Context) error {
	r.progress.begin("hashing", "", 0, 0)
	for _, engine := range r.engines {
		if err := engine.http.Hash(ctx); err != nil {
			return err
		}
	}
	return r.identifyProduct(ctx)
}

func (r *runner) startServers(ctx context.Context) error {
	r.progress.begin("loading", "", 0, 0)
	r.rec.manifest.Commands = map[string][]string{}
	for _, engine := range r.engines {
		if err := r.startServer(ctx, engine); err != nil {
			return err
		}
		identity, err := engine.http.Identify(ctx)
		if err != nil {
			return err
		}
		hideInIdentity(r.rec.hider, &identity)
		engine.identity, r.rec.manifest.Config.Engines[engine.name] = identity, identity
		r.rec.manifest.Simulated = r.rec.manifest.Simulated || identity.Simulated
		r.noteLaunch(engine)
		r.noteServerWarnings(engine)
	}
	if err := unmet(r.plan.Require.UnmetByEngines(r.rec.manifest.Config.Engines)); err != nil || r.product == nil {
		return err
	}
	if err := r.startProductTasks(ctx); err != nil {
		return err
	}
	return r.startServer(ctx, r.product.server)
}

// noteServerWarnings puts a server's warnings on record, each once.
func (r *runner) noteServerWarnings(s *server) {
	if s.http == nil {
		return
	}
	for _, warning := range append(s.http.Warnings(), r.plan.Foresee(s.name, s.http)...) {
		r.journal.once(s.subject+" "+warning, func() { r.journal.announce(trace.EventWarning, "", "engine_setup", "%s", warning) })
	}
}

func (r *runner) startServer(ctx context.Context, s *server) error {
	_, err := s.Ensure(ctx)
	for _, word := range s.Command() {
		r.rec.manifest.Commands[s.name] = append(r.rec.manifest.Commands[s.name], r.rec.hider.Hide(word))
	}
	return err
}

// checkTracking refuses a criterion on the memory of a server whose process
// cannot be found: it could only come out inconclusive, hours from now.
func (r *runner) checkTracking(context.Context) error {
	for _, s := range r.servers() {
		if instance := s.Current(); instance == nil || s.http == nil || instance.Listener != 0 {
			continue
		}
		for i, column := range r.rec.manifest.Channels.Columns {
			if column.Subject == s.subject && strings.HasPrefix(string(column.Role), "process_") {
				r.rec.manifest.Channels.Columns[i].Unavailable = "the process that serves cannot be found"
			}
		}
	}
	return analysis.CheckSensors(&r.rec.manifest)
}

// loadModels wakes the servers that load on demand: idle is measured with the model resident.
func (r *runner) loadModels(ctx context.Context) error {
	for _, engine := range r.engines {
		if err := r.reload(ctx, engine); err != nil {
			return err
		}
		r.journal.noteOtherModels(ctx, engine)
	}
	return nil
}

// reload makes sure that a server runs and, where it tells, holds its model.
func (r *runner) reload(ctx context.Context, s *server) error {
	if _, err := s.Ensure(ctx); err != nil || s.http == nil {
		return err
	}
	if loaded, known := s.http.Resident(ctx); loaded || !known {
		return nil
	}
	return r.probeServer(ctx, s)
}

// probe sends one short request down each path, so that a server which is
// ready but cannot answer is found now.
func (r *runner) probe(ctx context.Context) error {
	r.progress.begin("probing", "", 0, 0)
	for _, s := range r.servers() {
		if err := r.probeServer(ctx, s); err != nil {
			return err
		}
		r.noteServerWarnings(s) // some servers name their model only in an answer
	}
	return nil
}

// probeServer sends s one request of each form that the groups will: a server
// that was started without embeddings or vision is a fault of the set-up.
func (r *runner) probeServer(ctx context.Context, s *server) error {
	const probeTokens = 16
	probed := map[string]bool{}
	for _, group := range r.plan.Test.Groups {
		if group.Role == manifest.RoleRepeat || group.Kind == manifest.KindTool {
			continue
		}
		sender := r.newSender(group)
		form := sender.source.Form()
		if sender.path[0] != s || probed[form] {
			continue
		}
		probed[form] = true
		running, err := sender.bringUp(ctx)
		if err == nil {
			err = sender.sendWarmup(ctx, running, probeTokens)
		}
		if err != nil {
			return fmt.Errorf("%s failed the probe request: %w (the request was: %s)", s.Title(), err, form)
		}
	}
	return nil
}
