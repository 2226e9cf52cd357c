package plan

import (
	"maps"
	"path/filepath"
	"slices"

	"edgesoak/internal/format/usertext"
)

// siteTables are replaced whole by a site file; engines are replaced key by key.
var siteTables = []string{"power", "probe", "board", "require", "limits", "live", "environment"}

// testTables say what is asked, which has to be the same on every device.
var testTables = []string{"seed", "user", "product", "workload", "slo", "idle", "telemetry", "background", "group", "criterion", "search"}

// applySite lays a site file over the plan. Each value keeps its own file and line.
func (l *loader) applySite(root *table, path string) error {
	file, err := l.readFile(path, maxPlanBytes)
	if err != nil {
		return err
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return err
	}
	l.plan.SitePath = filepath.Join(dir, filepath.Base(path))
	l.plan.Files["site.toml"] = file.Raw
	site := l.parse(file, dir)
	if l.site = site; site == nil {
		return nil
	}
	if len(site.fields) == 0 {
		site.fault("", "the site file sets nothing; to run the plan as it stands, leave --site out")
	}
	l.plan.SiteName = site.caption("name", maxSiteName)
	for _, key := range siteTables {
		if n := site.get(key); n != nil {
			root.fields[key] = n
		}
	}
	replaceLaunch(root.fields["engine"], site.table("engine"))
	ours := map[string]*node{}
	if n := root.fields["engines"]; n != nil {
		ours = l.table("", n).fields
	}
	theirs := site.table("engines")
	for _, name := range theirs.keys() {
		if ours[name] == nil {
			theirs.fault(name, "the plan has no engine %q; %s", name, usertext.Suggest(name, slices.Sorted(maps.Keys(ours))))
			continue
		}
		replaceLaunch(ours[name], theirs.table(name))
	}
	site.refuse("belongs in the plan: a site file may give a name, and replace only the engines' launch settings, "+
		"[[power]], [[probe]], [board], [require], [limits], [live] and [environment], so that every device gets the same test", testTables...)
	for _, key := range testTables {
		delete(site.fields, key)
	}
	site.finish()
	return nil
}

func replaceLaunch(ours *node, theirs *table) {
	if !theirs.present() {
		return
	}
	if ours == nil {
		theirs.fault("", "the plan has no [engine] to change")
		return
	}
	engine := theirs.l.table("", ours)
	if !engine.present() {
		return // reading the plan reports it
	}
	kindOf := func(t *table) any {
		if t.has("kind") {
			return t.fields["kind"].value
		}
		return KindLlamaCpp
	}
	if theirs.has("kind") && (kindOf(engine) == KindArdana) != (kindOf(theirs) == KindArdana) {
		theirs.fault("kind", "a site cannot swap a chat server for a decision server, or the reverse: that is another test")
	}
	if theirs.has("kind") && kindOf(theirs) != KindOllama {
		delete(engine.fields, "options")
	}
	// Starting and attaching exclude each other, so the site's choice clears the plan's.
	switch {
	case theirs.has("url"):
		for _, key := range []string{"binary", "args", "env", "command", "stop", "port"} {
			delete(engine.fields, key)
		}
		if kindOf(engine) == KindLlamaCpp {
			delete(engine.fields, "model")
		}
	case theirs.has("command"):
		delete(engine.fields, "url")
		delete(engine.fields, "binary")
	case theirs.has("binary"):
		for _, key := range []string{"url", "command", "stop", "port"} {
			delete(engine.fields, key)
		}
	}
	maps.Copy(engine.fields, theirs.fields)
}
