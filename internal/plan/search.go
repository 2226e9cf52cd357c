package plan

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"edgesoak/internal/format/secret"
	"edgesoak/internal/format/usertext"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/record/seriesfile"
)

// Search is a plan's [search], with what it takes to make each candidate's plan.
type Search struct {
	seriesfile.Search
	Plan *Plan

	engine string    // the name of the one whose settings are varied
	values [][]*node // of each setting
	vary   *table
	flags  flagNames
	root   *table // the plan, with the site laid over it
	site   *table // nil without one
}

// LoadSearch is [Load] for a plan with a [search], which only this reads.
func LoadSearch(path string, o Options) (*Search, error) { return loadSearch(path, o, true) }

// ReloadSearch is [LoadSearch] for a search that has begun. Its plan may no longer
// be changed, so it is not asked for a limit on answers.
func ReloadSearch(path string, o Options) (*Search, error) { return loadSearch(path, o, false) }

func loadSearch(path string, o Options, isNew bool) (*Search, error) {
	file, err := usertext.Read(path, maxPlanBytes)
	if err != nil {
		return nil, err
	}
	l := &loader{needsLoad: true}
	p, err := l.load(file, o)
	if err != nil {
		return nil, err
	}
	s := &Search{Plan: p, root: l.root, site: l.site, flags: commonFlags}
	if l.readSearch(s, l.root.table("search")); len(l.faults) > 0 {
		return nil, l.faults.sorted()
	}
	if err := s.checkAnswers(); err != nil && isNew {
		return nil, err
	}
	return s, nil
}

func (l *loader) readSearch(s *Search, t *table) {
	if !t.present() {
		if !t.misspelt {
			l.root.fault("",
				`the plan has no [search]; add one with group = "B" and minimize = "power.j_per_token", `+
					`and a [search.vary] with lists such as "-t" = [2, 4]`)
		}
		return
	}
	test := &l.plan.Test
	s.Group, s.Maximize = t.text("group", ""), t.has("maximize")
	s.Metric = cmp.Or(t.text("minimize", ""), t.text("maximize", ""))
	s.BudgetS = t.duration("budget", 0, time.Second, maxDuration).Seconds()
	s.AnswersUnchecked = t.choice("answers", "checked", "checked", "unchecked") == "unchecked"
	s.vary = t.table("vary")
	s.vary.title = "[search.vary]"
	t.finish()
	if !t.has("group") && len(test.Groups) == 1 {
		s.Group = test.Groups[0].Name
	} else {
		t.need("group", `"B"`)
	}
	if t.has("minimize") {
		t.refuse("cannot go with minimize: a search has one objective, and the rest are criteria", "maximize")
	} else if !s.Maximize {
		t.need("minimize", `"power.j_per_token", or a maximize`)
	}
	if len(l.faults) > 0 {
		return
	}
	t.fields["metric"] = cmp.Or(t.fields["minimize"], t.fields["maximize"]) // so that a fault names its line
	l.checkCriterion(t, manifest.Criterion{Group: s.Group, Metric: s.Metric, MinSamples: new(1)})
	named := test.Named(s.Group)
	if len(named) > 0 && named[0].Name != s.Group {
		t.fault("group", "%s has several steps, and an objective is one figure; name one step, such as %q", s.Group, named[0].Name)
	}
	if len(l.faults) > 0 {
		return
	}
	s.Criteria, s.engine = append([]manifest.Criterion{}, test.Criteria...), l.engineBehind(named)
	if l.readVary(s, s.vary); len(l.faults) == 0 {
		l.checkValues(s)
	}
}

// checkAnswers refuses a search whose fastest or smallest candidate could win by answering badly.
func (s *Search) checkAnswers() error {
	setting := s.Unlimited()
	if setting == nil || s.AnswersUnchecked {
		return nil
	}
	groups := s.Plan.Test.Groups
	checked := slices.IndexFunc(groups, func(g manifest.Group) bool { return g.MayCheckAnswers() })
	stepped := slices.IndexFunc(groups, func(g manifest.Group) bool { return g.Kind == manifest.KindFidelity })
	criterion := func(group, metric string) string {
		return fmt.Sprintf("    [[criterion]]\n    group = %q\n    metric = %q\n    min = 0.9\n", group, metric)
	}
	var lines string
	switch {
	case stepped >= 0 && !setting.NeedsChecks():
		lines = "Add:\n" + criterion(groups[stepped].Name, "fidelity.same_top_token")
	case checked >= 0:
		lines = "Add:\n" + criterion(groups[checked].Name, "answer_pass_rate")
	default:
		lines = "Give your prompts an expect, and add:\n" + criterion(s.Group, "answer_pass_rate")
	}
	if setting.NeedsChecks() {
		lines = "Fidelity cannot see this setting. " + lines
	} else if stepped < 0 {
		lines += "  Or hold each set-up against a model that you trust. Put reference = \"reference.jsonl\" under [workload],\n" +
			"  run 'edgesoak reference PLAN --model TRUSTED.gguf', and add:\n" +
			"    [[group]]\n    name = \"F\"\n    request = \"fidelity\"\n" + criterion("F", "fidelity.same_top_token")
	}
	if setting.Stage == seriesfile.StageListen {
		lines = fmt.Sprintf("Give your clips a transcript, and add:\n    [[criterion]]\n    group = %q\n"+
			"    metric = \"word_error_rate\"\n    max = 0.1\n", s.Group)
	}
	key := setting.Key
	place := s.vary.placeOf(key)
	fault := Fault{place.file, place.line,
		key + " changes the answers, and no criterion limits them, so the set-up that answers worst could win."}
	return fmt.Errorf("%w\n  %s  To search all the same, put answers = \"unchecked\" under [search]", Faults{fault}, lines)
}

// engineBehind names the engine of the search's group, or else the plan's first.
func (l *loader) engineBehind(groups []manifest.Group) string {
	if len(groups) > 0 {
		groups = append(groups, l.plan.Test.Inside(groups[0].Name, manifest.RolePart)...)
	}
	for _, group := range groups {
		if group.Engine != "" {
			return group.Engine
		}
	}
	if len(l.plan.Engines) > 0 {
		return l.plan.Engines[0].Name
	}
	return ""
}

func (l *loader) readVary(s *Search, t *table) {
	l.flattenVary(t)
	if len(t.fields) == 0 && !t.misspelt {
		t.fault("", `there is nothing to vary; list the values to try, as in model = ["q4_0.gguf", "q8_0.gguf"]`)
	}
	for _, key := range t.keys() {
		engine, bare := l.splitVaryKey(key)
		onEngine := bare == "model" || bare == "binary" || isFlag(bare) || strings.HasPrefix(bare, "env.") || strings.HasPrefix(bare, "options.")
		switch {
		case !onEngine && !slices.Contains(BoardKeys, key):
			t.fault(key, `unknown key %q; %s; a server's flag is written in quotes, as in "-t"`, key,
				usertext.Suggest(key, append([]string{"model", "binary", "env.NAME", "options.NAME"}, BoardKeys...)))
		case onEngine && s.engine == "":
			t.fault(key, "%s needs an [engine], and the plan has none", key)
		case isFlag(bare) && (flagOf(bare) != bare || strings.Trim(bare, "-") == ""):
			t.fault(key, `%q is not a flag alone; its values go in the list, as in "-t" = [2, 4]`, key)
		case len(t.items(key)) == 0:
			t.fault(key, "%s lists no value", key)
		case len(t.items(key)) > maxValues:
			t.fault(key, "%s lists more than %d values", key, maxValues)
		default:
			setting := readSetting(t, key, engine)
			if onEngine {
				setting.Stage = l.stageOf(cmp.Or(engine, s.engine))
			}
			s.Vary, s.values = append(s.Vary, setting), append(s.values, t.items(key))
		}
	}
	if s.Size() > seriesfile.MaxCandidates {
		t.fault("", "the values make more than %d combinations; vary fewer settings at a time", seriesfile.MaxCandidates)
	}
}

const maxValues = 200

func readSetting(t *table, key, engine string) seriesfile.Setting {
	setting := seriesfile.Setting{Key: key, Engine: engine}
	bare := setting.Bare().Key
	seen := map[string]bool{}
	for _, item := range t.items(key) {
		switch item.value.(type) {
		case string, int64, float64, bool:
		default:
			if bare != "binary" { // which may have a wrapper before it
				t.wrongType("each of "+key, item, "text, a number, true or false")
			}
		}
		value := t.freeValue(key, item)
		if text := seriesfile.ValueText(value); seen[text] {
			t.faultAt(item.place, "%s lists %s twice", key, text)
		} else {
			seen[text] = true
		}
		// These values are stored with the search, and name its candidates.
		if variable, isEnv := strings.CutPrefix(bare, "env."); isEnv && !secret.Harmless(variable, seriesfile.ValueText(value)) {
			value = secret.Fingerprint(seriesfile.ValueText(value))
		}
		setting.Values = append(setting.Values, value)
	}
	return setting
}

// ReadHelp learns from the server's --help which flags are names of one another, as
// -sm and --split-mode are. A varied flag then replaces its other name in args.
func (s *Search) ReadHelp(help string) error {
	s.flags = slices.Concat(commonFlags, flagsInHelp(help))
	l := &loader{}
	if l.checkValues(s); len(l.faults) > 0 {
		return l.faults.sorted()
	}
	return nil
}

// FlagEngine is the engine that gets the varied flags, or nil if no flag is varied.
func (s *Search) FlagEngine() *Engine {
	at := slices.IndexFunc(s.Plan.Engines, func(e Engine) bool { return e.Name == s.engine })
	if at < 0 || !slices.ContainsFunc(s.Vary, func(setting seriesfile.Setting) bool { return isFlag(setting.Bare().Key) }) {
		return nil
	}
	return &s.Plan.Engines[at]
}

// checkValues tries each value alone on the plan's own set-up. That also shows
// which candidate is the plan's own.
func (l *loader) checkValues(s *Search) {
	isCandidate, vary := true, *s.vary
	s.Own, vary.l = 0, l
	for i, values := range s.values {
		key := s.Vary[i].Key
		if slices.ContainsFunc(s.Vary[:i], func(other seriesfile.Setting) bool { return s.same(other, s.Vary[i]) }) {
			vary.fault(key, "%s is another name of a setting above; keep one of them", key)
		}
		own := -1
		for level, value := range values {
			p, _, faults := s.variant(map[int]*node{i: value})
			l.faults = append(l.faults, faults...)
			if reflect.DeepEqual(p.Engines, s.Plan.Engines) && reflect.DeepEqual(p.Board, s.Plan.Board) {
				own = level
			}
		}
		s.Own, isCandidate = s.Own*len(values)+own, isCandidate && own >= 0
	}
	if !isCandidate {
		s.Own = s.Size()
	}
}
