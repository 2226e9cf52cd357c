package manifest

import (
	"strings"

	"edgesoak/internal/format/shell"
)

// Launch is what an engine was started with, besides its command.
type Launch struct {
	Dir string     `json:"dir"`
	Env []Variable `json:"env,omitempty"`
}

// Variable is set for an engine, by the plan or by edgesoak. A value that may be a secret
// is not stored. From then names the variable in which the user is to supply it.
type Variable struct {
	Name  string `json:"name"`
	Value string `json:"value,omitempty"`
	From  string `json:"from,omitempty"`
}

// CommandsToShip has each engine's [Manifest.CommandToShip] as one line.
func (m *Manifest) CommandsToShip() map[string]string {
	lines := map[string]string{}
	for engine := range m.Commands {
		if words := m.CommandToShip(engine); words != nil {
			lines[engine] = strings.Join(words, " ")
		}
	}
	return lines
}

// CommandToShip returns the words of a shell command that starts an engine as the run did.
// They are quoted, and hold no secret. It returns nil for an engine that the run did not start.
func (m *Manifest) CommandToShip(engine string) (words []string) {
	if _, isEngine := m.Config.Engines[engine]; !isEngine || len(m.Commands[engine]) == 0 {
		return nil
	}
	launch := m.Launches[engine]
	if launch.Dir != "" {
		words = append(words, "cd", shell.Word(launch.Dir), "&&")
	}
	for _, variable := range launch.Env {
		if variable.From != "" {
			words = append(words, shell.Pass(variable.Name, variable.From))
		} else {
			words = append(words, shell.Set(variable.Name, variable.Value))
		}
	}
	for _, word := range m.Commands[engine] {
		words = append(words, shell.Word(word))
	}
	return words
}
