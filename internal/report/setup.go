package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report/layout"
	"edgesoak/trace"
)

func known(fact string) string {
	if fact == trace.Unknown {
		return ""
	}
	return fact
}

// Device names the board of a run in a few words.
func Device(m *manifest.Manifest) string {
	b := m.Config.Board
	return cmp.Or(known(b.Module), known(b.Model), joinKnown(" ", known(b.Family), known(b.Arch))) + labelled(" at ", known(b.PowerMode), "")
}

// Models names the models of a run with their quantizations.
func Models(m *manifest.Manifest) string {
	var names []string
	for _, engine := range entries(m.Config.Engines) {
		model, quantization := known(engine.value.Model), known(engine.value.Quantization)
		if strings.Contains(strings.ToLower(model), strings.ToLower(quantization)) {
			quantization = ""
		}
		names = append(names, joinKnown(" ", model, quantization))
	}
	return joinKnown(" + ", names...)
}

// Flatten gives every leaf of a value's JSON form under its dotted path. A list
// of objects with names goes by those, and any other list is one leaf.
func Flatten(value any) map[string]string {
	var tree any
	text, _ := json.Marshal(value) // a part of a manifest, which was read from JSON
	_ = json.Unmarshal(text, &tree)
	leaves := map[string]string{}
	var walk func(path string, node any)
	walk = func(path string, node any) {
		switch n := node.(type) {
		case nil:
		case string:
			leaves[path] = n
		case float64:
			leaves[path] = human.Exact(n)
		case map[string]any:
			for key, child := range n {
				walk(joinKnown(".", path, key), child)
			}
		case []any:
			seen := map[string]bool{}
			for i, child := range n {
				object, ok := child.(map[string]any)
				if !ok {
					text, _ := json.Marshal(n)
					leaves[path] = string(text)
					return
				}
				name, _ := object["name"].(string)
				if name == "" || seen[name] {
					name = strconv.Itoa(i + 1)
				} else {
					delete(object, "name")
				}
				seen[name] = true
				walk(joinKnown(".", path, name), object)
			}
		default:
			leaves[path] = fmt.Sprint(n)
		}
	}
	walk("", tree)
	return leaves
}

type fact = named[string]

func factTable(caption string, facts []fact) layout.Table {
	table := tabulate(slices.DeleteFunc(facts, func(f fact) bool { return f.value == "" }),
		label("what", nameOf[string]), prose("value", func(f fact) string { return f.value }))
	table.Caption = caption
	return table
}

func pairs(values map[string]string) string {
	var parts []string
	for _, entry := range entries(values) {
		parts = append(parts, entry.name+" = "+entry.value)
	}
	return strings.Join(parts, ", ")
}

// keyFacts is the set-up in short.
func (r *run) keyFacts() layout.Table {
	m, b := r.manifest, r.manifest.Config.Board
	facts := []fact{
		{"board", Device(m)},
		{"system", joinKnown(", ", known(b.OSImage), labelled("kernel ", known(b.Kernel), ""), labelled("governor ", known(b.Governor), ""))},
	}
	for _, engine := range entries(m.Config.Engines) {
		e := engine.value
		facts = append(facts, fact{"engine " + engine.name,
			fmt.Sprintf("%s, build %s, backend %s, model %s, quantization %s", e.Kind, e.Build, e.Backend, e.Model, e.Quantization)})
	}
	return factTable("", append(facts, fact{"environment", pairs(Flatten(m.Config.Environment))},
		fact{"started", m.TestStartUTC}, fact{"recorded by", joinKnown(" ", m.Agent.Name, m.Agent.Version) + labelled(" on ", m.Agent.Host, "")},
		fact{"its own cost", r.ownCost()}, fact{"test_id", m.TestID}, fact{"config_id", m.ConfigID}))
}

// setUp is everything that was frozen before the first request.
func (r *run) setUp() []layout.Block {
	m := r.manifest
	test := m.Test
	test.Groups, test.Criteria = nil, nil
	asked := entries(Flatten(test))
	for _, g := range m.Test.Groups {
		settings := Flatten(g)
		delete(settings, "name")
		asked = append(asked, fact{"group " + g.Name, pairs(settings)})
	}
	method := []fact{
		{"telemetry", joinKnown("; ", "every "+human.Duration(m.TelemetryIntervalMS), m.TelemetryAlignment)},
		{"OOM watch", joinKnown(": ", m.MemoryWatch.Method, m.MemoryWatch.Reason)},
		{"percentiles", words(r.QuantileEstimator)},
	}
	method = append(method, entries(m.TimingBoundaries)...)
	for _, command := range entries(m.Commands) {
		if m.CommandToShip(command.name) == nil { // the product, or an engine that did not start
			method = append(method, fact{"command of " + command.name, strings.Join(command.value, " ")})
		}
	}
	return []layout.Block{
		r.keyFacts(), factTable("What was tested", entries(Flatten(m.Config))), factTable("What was asked",
			asked), factTable("How it was measured", method),
	}
}
