//go:build linux

package run

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"edgesoak/internal/format/secret"
	"edgesoak/internal/plan"
	"edgesoak/internal/record/manifest"
)

// noteLaunch puts on record what the command to ship needs, besides the command itself.
func (r *runner) noteLaunch(s *server) {
	instance := s.Current()
	if instance == nil || !instance.Launched() {
		return
	}
	engine := r.plan.Engines[slices.IndexFunc(r.plan.Engines, func(e plan.Engine) bool { return e.Name == s.name })]
	dir, _ := filepath.Abs(r.plan.Dir) // without one, the command only lacks its "cd"
	launch := manifest.Launch{Dir: dir}
	for _, pair := range instance.Env {
		variable := storedVariable(engine, pair)
		launch.Env = slices.DeleteFunc(launch.Env, func(earlier manifest.Variable) bool { return earlier.Name == variable.Name })
		launch.Env = append(launch.Env, variable)
	}
	if r.rec.manifest.Launches == nil {
		r.rec.manifest.Launches = map[string]manifest.Launch{}
	}
	r.rec.manifest.Launches[s.name] = launch
}

// storedVariable leaves out the engine's key, and each value of the plan's env that is not known to be harmless.
func storedVariable(engine plan.Engine, pair string) manifest.Variable {
	name, value, _ := strings.Cut(pair, "=")
	ofPlan := slices.ContainsFunc(engine.Env, func(planned string) bool { return strings.HasPrefix(planned, name+"=") })
	switch {
	case engine.APIKeyEnv != "" && value == os.Getenv(engine.APIKeyEnv):
		return manifest.Variable{Name: name, From: engine.APIKeyEnv}
	case ofPlan && !secret.Harmless(name, value):
		return manifest.Variable{Name: name, From: name}
	}
	return manifest.Variable{Name: name, Value: value}
}
