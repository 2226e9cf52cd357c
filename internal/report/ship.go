package report

import (
	"slices"
	"strings"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report/layout"
)

// ShipTitle heads the commands of a set-up that has passed.
const ShipTitle = "The command to ship"

func (r *run) addCommands(d *layout.Document) {
	title := "The command that was tested"
	if r.Verdict == summary.Accepted {
		title = ShipTitle
	}
	d.Add(title, Commands(r.manifest)...)
}

// Commands shows how to start each engine as a run did.
func Commands(m *manifest.Manifest) (blocks []layout.Block) {
	for _, engine := range entries(m.Config.Engines) {
		words := m.CommandToShip(engine.name)
		if words == nil {
			continue
		}
		if len(m.Config.Engines) > 1 {
			blocks = append(blocks, layout.Paragraph("Engine "+engine.name+":"))
		}
		notes := []string{"Change only the port."}
		for _, variable := range m.Launches[engine.name].Env {
			if note := "Export " + variable.From + " first; its value is not stored."; variable.From != "" && !slices.Contains(notes, note) {
				notes = append(notes, note)
			}
		}
		if options := requestOptions(engine.value.Settings); options != "" {
			notes = append(notes, "Send these options with each request: "+options+".")
		}
		blocks = append(blocks, layout.Command(words), layout.Note(strings.Join(notes, " ")))
	}
	return blocks
}

// requestOptions are Ollama's, which are a part of its set-up although no command holds them.
func requestOptions(settings map[string]string) string {
	options := map[string]string{}
	for name, value := range settings {
		if option, isOption := strings.CutPrefix(name, "options."); isOption {
			options[option] = value
		}
	}
	return pairs(options)
}
