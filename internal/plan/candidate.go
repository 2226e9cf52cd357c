package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"edgesoak/internal/format/usertext"
	"edgesoak/internal/record/manifest"
)

// Candidate returns the whole plan on one candidate's set-up. Its site.toml
// stands alone: with it, "run" makes the same run.
func (s *Search) Candidate(candidate int) (*Plan, error) {
	if candidate == s.Size() {
		return s.Plan, nil
	}
	chosen := map[int]*node{}
	for i, level := range s.Levels(candidate) {
		chosen[i] = s.values[i][level]
	}
	p, site, faults := s.variant(chosen)
	if len(faults) > 0 {
		return nil, faults.sorted()
	}
	text, err := toml.Marshal(site)
	if err != nil {
		return nil, fmt.Errorf("write the site file of %s: %w", s.Label(candidate), err)
	}
	p.Files = maps.Clone(p.Files)
	p.Files["site.toml"] = fmt.Sprintf("# %s\n# Use it with: edgesoak run PLAN --site THIS_FILE\n\n%s",
		usertext.SafeLine(s.Label(candidate)), text)
	return p, nil
}

// variant reads the engines and [board] again with some settings changed, and
// gives the content of a site file that does the same. No file is read again, so
// one that is edited during a search changes nothing.
func (s *Search) variant(chosen map[int]*node) (p *Plan, site map[string]any, faults Faults) {
	l := &loader{plan: *s.Plan}
	root := l.table("", &node{s.root.at, maps.Clone(s.root.fields)})
	varied := map[string][]string{s.engine: {}} // the keys of each engine
	for i, setting := range s.Vary {
		value, engine, key := chosen[i], s.engineOf(setting), setting.Bare().Key
		switch outer, name, nested := strings.Cut(key, "."); {
		case value == nil:
			continue
		case slices.Contains(BoardKeys, key):
			root.copyOf("board").fields[key] = value
			continue
		case isFlag(key):
			t := engineTable(root, engine)
			t.fields["args"], key = &node{value.place, s.flagsOf(engine).with(t.items("args"), key, value)}, "args"
		case nested:
			engineTable(root, engine).copyOf(outer).fields[name], key = value, outer
		default:
			engineTable(root, engine).fields[key] = value
		}
		varied[engine] = append(varied[engine], key)
	}
	l.plan.Engines, l.plan.Require = nil, readRequire(root.table("require"))
	l.readBoard(root.table("board"))
	l.readEngines(root)
	if len(l.faults) > 0 {
		return &l.plan, nil, l.faults
	}
	return &l.plan, s.siteOf(root, varied), nil
}

// copyOf replaces an inner table by a copy that may be changed, or adds an empty one.
func (t *table) copyOf(key string) *table {
	inner := t.table(key)
	fields := map[string]*node{}
	maps.Copy(fields, inner.fields)
	t.fields[key] = &node{inner.at, fields}
	return t.table(key)
}

func engineTable(root *table, name string) *table {
	if name == manifest.DefaultEngine && root.has("engine") {
		return root.copyOf("engine")
	}
	return root.copyOf("engines").copyOf(name)
}

// siteOf holds the user's site file, the varied keys, and the merged args and
// [board]. Its paths are absolute, so that it can be kept anywhere.
func (s *Search) siteOf(root *table, varied map[string][]string) map[string]any {
	site, theirs := map[string]any{}, &table{l: root.l}
	if s.site != nil {
		theirs = root.l.table("", &node{s.site.at, maps.Clone(s.site.fields)})
	}
	for key, n := range theirs.fields {
		if key != "engine" && key != "engines" {
			site[key] = root.siteValue(key, n, key != "environment")
		}
	}
	// Its hook starts in the site file's folder, which is now another.
	if live, ok := site["live"].(map[string]any); ok && len(s.Plan.Live.OnEnd) > 0 {
		live["on_end_dir"] = s.Plan.Live.OnEndDir
	}
	if root.has("board") {
		site["board"] = root.siteValue("board", root.fields["board"], false)
	}
	further := map[string]any{}
	for _, engine := range root.l.plan.Engines {
		merged, keys := engineTable(root, engine.Name), theirs.table("engines").table(engine.Name).keys()
		isMain := engine.Name == manifest.DefaultEngine && root.has("engine")
		if isMain {
			keys = theirs.table("engine").keys()
		}
		if changed, isVaried := varied[engine.Name]; isVaried {
			keys = slices.Concat(keys, changed, []string{"model", "args"})
		}
		resolved := map[string]any{
			"model": engine.Model, "binary": engine.Command, "command": engine.Command, "stop": engine.Stop,
			"args": append([]string{}, engine.Args...),
		}
		launch := map[string]any{}
		for _, key := range keys {
			if value, ok := resolved[key]; ok && merged.has(key) {
				launch[key] = value
			} else if merged.has(key) {
				launch[key] = root.siteValue(key, merged.fields[key], false)
			}
		}
		switch {
		case len(launch) == 0:
		case isMain:
			site["engine"] = launch
		default:
			further[engine.Name], site["engines"] = launch, further
		}
	}
	return site
}

// sitePaths are the keys of a site's tables that name a file.
var sitePaths = []string{"port", "path", "textfile"}

func (t *table) siteValue(key string, n *node, hasPaths bool) any {
	switch value := n.value.(type) {
	case map[string]*node:
		fields := map[string]any{}
		for key, field := range value {
			fields[key] = t.siteValue(key, field, hasPaths)
		}
		return fields
	case []*node:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = t.siteValue(key, item, hasPaths)
		}
		return items
	case string:
		if hasPaths && slices.Contains(sitePaths, key) {
			return (&table{l: t.l, at: n.place}).absolute(key, value)
		}
	}
	return n.value
}
