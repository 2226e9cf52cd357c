package plan

import (
	"cmp"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/record/seriesfile"
)

// flattenVary joins the keys of inner tables to the tables' names. Without quotes,
// TOML takes env.NAME for a key of a table env, and ears."-t" for one of a table ears.
func (l *loader) flattenVary(t *table) {
	lift := func(outer, prefix string) {
		if n := t.fields[outer]; n != nil && l.table("", n).present() {
			for name, inner := range l.table("", n).fields {
				t.fields[prefix+name] = inner
			}
			delete(t.fields, outer)
		}
	}
	prefixes := []string{""}
	lift("engines", "")
	for _, engine := range l.plan.Engines {
		lift(engine.Name, engine.Name+".")
		prefixes = append(prefixes, engine.Name+".")
	}
	for _, prefix := range prefixes {
		lift(prefix+"env", prefix+"env.")
		lift(prefix+"options", prefix+"options.")
	}
}

// splitVaryKey takes the name of an engine from the front of a key, if it has one.
func (l *loader) splitVaryKey(key string) (engine, bare string) {
	name, rest, nested := strings.Cut(key, ".")
	if !nested || l.plan.Engine(name) == nil || name == "env" || name == "options" {
		return "", key
	}
	return name, rest
}

// stageOf says whether an engine is there only to hear or to speak.
func (l *loader) stageOf(engine string) (stage string) {
	for _, g := range l.plan.Test.Groups {
		switch {
		case g.Engine == engine && !isAudioRequest(g.Kind):
			return ""
		case g.Listen == engine, g.Engine == engine && g.Kind == metrics.KindTranscription:
			stage = seriesfile.StageListen
		case g.Speak == engine, g.Engine == engine:
			stage = cmp.Or(stage, seriesfile.StageSpeak)
		}
	}
	return stage
}

// engineOf names the engine that a setting changes.
func (s *Search) engineOf(setting seriesfile.Setting) string { return cmp.Or(setting.Engine, s.engine) }

// flagsOf gives the names that an engine's flags go by.
func (s *Search) flagsOf(engine string) flagNames {
	if e := s.Plan.Engine(engine); e != nil && e.Kind == KindWhisperCpp {
		return whisperFlags
	}
	return s.flags
}

var whisperFlags = flagNames{
	{"-t", "--threads"}, {"-p", "--processors"}, {"-ac", "--audio-ctx"}, {"-bo", "--best-of"}, {"-bs", "--beam-size"},
	{"-l", "--language"}, {"-mc", "--max-context"}, {"-nf", "--no-fallback"}, {"-ng", "--no-gpu"}, {"-fa", "--flash-attn"},
}

// same reports whether two settings change the same thing.
func (s *Search) same(a, b seriesfile.Setting) bool {
	engine, key := s.engineOf(a), a.Bare().Key
	return engine == s.engineOf(b) && (key == b.Bare().Key || isFlag(key) && s.flagsOf(engine).same(key, b.Bare().Key))
}
