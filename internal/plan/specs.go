package plan

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"edgesoak/inference"
	"edgesoak/internal/record/manifest"
)

// The subjects under which process trees are recorded.
const (
	ProductSubject = "product"
	ToolSubject    = "tool"
)

// Subject is the name under which the engine's process tree is recorded.
func (e Engine) Subject() string { return "engine:" + e.Name }

// Subject is the name under which the task's process tree is recorded.
func (b Background) Subject() string { return "background:" + b.Name }

// MarkGroup is the group of users that may send marks beside the run's own user, or empty.
func (p *Plan) MarkGroup() (group string) {
	if p.Product != nil {
		group = p.Product.MarkGroup
	}
	for _, task := range p.Background {
		group = cmp.Or(group, task.MarkGroup)
	}
	return group
}

// Subjects names the process trees that a run of the plan follows.
func (p *Plan) Subjects() []string {
	var subjects []string
	for _, engine := range p.Engines {
		subjects = append(subjects, engine.Subject())
	}
	if p.Product != nil {
		subjects = append(subjects, ProductSubject)
	}
	for _, background := range p.Background {
		subjects = append(subjects, background.Subject())
	}
	if slices.ContainsFunc(p.Test.Groups, func(g manifest.Group) bool { return g.Kind == manifest.KindTool }) {
		subjects = append(subjects, ToolSubject)
	}
	return subjects
}

// PassiveCooling reports whether the plan declares that no fan turns.
func (p *Plan) PassiveCooling() bool {
	cooling := strings.ToLower(fmt.Sprint(p.Environment["cooling"]))
	return strings.Contains(cooling, "passive") || strings.Contains(cooling, "fanless")
}

// EngineSpec says how to reach one of the plan's engines. It fails if the key is not in the environment.
func (p *Plan) EngineSpec(e Engine) (inference.Spec, error) {
	key, err := apiKey(e.APIKeyEnv)
	env := map[string]string{}
	for _, pair := range e.Env {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	return inference.Spec{
		Name: e.Name, Kind: e.Kind, Command: e.Command, Model: e.Model, URL: e.URL, APIKey: key,
		WholeCommand: e.WholeCommand, Stop: e.Stop, Port: e.Port,
		Dir: p.Dir, Args: e.Args, Env: env, Options: e.Options, ReadyTimeout: e.ReadyTimeout, User: p.User, NewConnections: !e.ReuseConnections,
	}, err
}

// FrontSpec is like [Plan.EngineSpec] for a product with an HTTP front.
func (p *Product) FrontSpec() (inference.Spec, error) {
	key, err := apiKey(p.APIKeyEnv)
	return inference.Spec{Name: ProductSubject, Kind: p.Kind, URL: p.URL, Model: p.Model, APIKey: key, ReadyTimeout: p.ReadyTimeout}, err
}

// KeyVariables names the variables that hold the plan's API keys and passwords.
func (p *Plan) KeyVariables() []string {
	var names []string
	for _, engine := range p.Engines {
		names = append(names, engine.APIKeyEnv)
	}
	if p.Product != nil {
		names = append(names, p.Product.APIKeyEnv)
	}
	for _, meter := range p.Meters {
		names = append(names, meter.PasswordEnv)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

func apiKey(variable string) (string, error) {
	key := os.Getenv(variable)
	if variable != "" && key == "" {
		return "", fmt.Errorf("api_key_env names %s, which is not set; export it (sudo needs --preserve-env=%[1]s)", variable)
	}
	return key, nil
}
