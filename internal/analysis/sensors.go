package analysis

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/record/traits"
	"edgesoak/trace"
)

// sensors answers what a run can measure, from its manifest alone.
type sensors struct{ *manifest.Manifest }

// CheckSensors refuses a criterion, slope rule or limit that has no sensor
// behind it, so that no hours are spent on a run that cannot be judged.
func CheckSensors(m *manifest.Manifest) error {
	s := sensors{m}
	var problems []error
	need := func(what string, sensor metrics.Source, name string, plan *manifest.Group) {
		if why := s.lacks(sensor, name, plan); why != "" {
			problems = append(problems, fmt.Errorf("%s cannot be checked here: %s", what, why))
		}
	}
	for _, criterion := range m.Test.Criteria {
		metric, err := metrics.Parse(criterion.Metric)
		if err != nil {
			return err
		}
		var plan *manifest.Group
		if named := m.Test.Named(criterion.Group); len(named) > 0 {
			plan = &named[0]
		}
		for _, source := range metric.Row.Evidence {
			need(fmt.Sprintf("the criterion %s of %s", criterion.Metric, groupLabel(criterion.Group)), source, metric.Name(), plan)
		}
	}
	for _, plan := range m.Test.Groups {
		if plan.Steady != nil && plan.Steady.AfterMS == nil && m.Test.Host(&plan) == nil {
			need(fmt.Sprintf(`the slope rule of group %s (steady = { after = "1h" } needs no sensor)`, plan.Name), metrics.SensorTemperature, "", nil)
		}
	}
	if m.Config.Limits.MaxTemperatureC != nil {
		need("the limit max_temperature_c", metrics.SensorTemperature, "", nil)
	}
	return errors.Join(problems...)
}

// SensorDoubts lists the criteria that can fail on this board, but never pass.
func SensorDoubts(m *manifest.Manifest) (doubts []string) {
	s := sensors{m}
	for _, criterion := range m.Test.Criteria {
		metric, err := metrics.Parse(criterion.Metric)
		if err != nil || !metric.Needs(metrics.SensorThrottle) || metric.Name() != "" || s.lacks(metrics.SensorThrottle, "", nil) != "" {
			continue
		}
		if why := s.heatUnwatched(); why != "" {
			doubts = append(doubts, fmt.Sprintf("the criterion %s of %s cannot pass: %s", criterion.Metric, groupLabel(criterion.Group), why))
		}
	}
	return doubts
}

func groupLabel(name string) string {
	switch name {
	case summary.WholeRun:
		return "the whole run"
	case summary.IdleGroup:
		return "the idle baseline"
	}
	return "group " + name
}

func roleOf(sensor metrics.Source) trace.Role {
	return map[metrics.Source]trace.Role{
		metrics.SensorTemperature: trace.RoleTemperature, metrics.SensorProbe: trace.RoleProbe, metrics.SensorClock: trace.RoleFrequency,
		metrics.SensorLoad: trace.RoleLoad, metrics.SensorThrottle: trace.RoleThrottle, metrics.SensorProcess: trace.RoleProcessRSS,
		metrics.SensorMemory: trace.RoleMemoryAvailable, metrics.SensorGPUMemory: trace.RoleGPUMemory,
		metrics.SensorSwapUsed: trace.RoleSwapUsed, metrics.SensorSwap: trace.RoleSwapOut,
	}[sensor]
}

// lacks says why a source is not there, and is empty if it is.
func (s sensors) lacks(sensor metrics.Source, name string, plan *manifest.Group) string {
	var present bool
	var detail string
	switch sensor {
	case metrics.SensorMeter:
		present = name == "" && s.SystemPowerSource != nil || slices.ContainsFunc(s.Channels.Meters, func(m trace.Meter) bool { return m.Name == name })
		detail = "add one to the plan as [[power]]"
	case metrics.SensorOOM:
		present, detail = s.seesKills(), s.MemoryWatch.Reason
	case metrics.SensorExits:
		present, detail = s.seesExits(plan), "one that is reached by url cannot be watched"
		if len(s.Config.Engines) == 0 && s.Config.Product == nil {
			detail = "none became ready"
		}
	case metrics.SensorTrip:
		present = slices.ContainsFunc(s.Channels.Columns, func(c trace.Channel) bool { return c.ThrottleC != nil && c.Unavailable == "" })
	default:
		if roleOf(sensor) == "" {
			return "" // only the record can show it
		}
		if main := mainProcess(&s.Test, plan); sensor == metrics.SensorProcess && name == "" && main != anySubject {
			name = main
		}
		present, detail = s.hasColumn(roleOf(sensor), name)
	}
	if present {
		return ""
	}
	why := "there is no " + string(sensor)
	if name != "" {
		why += fmt.Sprintf(" for %q", name)
	}
	if detail != "" {
		why += "; " + detail
	}
	return why
}

func (s sensors) hasColumn(role trace.Role, subject string) (present bool, whyNot string) {
	for _, channel := range s.Channels.Columns {
		if channel.Role == role && (subject == "" || channel.Subject == subject) {
			if channel.Unavailable == "" {
				return true, ""
			}
			whyNot = channel.Unavailable
		}
	}
	return false, whyNot
}

func (s sensors) seesKills() bool {
	counted, _ := s.hasColumn(trace.RoleOOMKills, "")
	return counted || s.MemoryWatch.Method != "" && s.MemoryWatch.Method != "none"
}

// seesExits reports whether edgesoak started the process behind a group, or with no one group, any.
func (s sensors) seesExits(plan *manifest.Group) bool {
	if plan != nil && plan.Engine != "" {
		return !s.Config.Engines[plan.Engine].Attached
	}
	return s.Config.Product != nil && s.Config.Product.Kind == "command" ||
		slices.ContainsFunc(slices.Collect(maps.Values(s.Config.Engines)), func(e trace.Engine) bool { return !e.Attached })
}

// listAbsences says what is not measured and why, so that a null is never a riddle.
func (a *analyser) listAbsences() {
	run := a.Summary.Run
	add := func(what, why string) {
		a.Summary.NotMeasured = append(a.Summary.NotMeasured, summary.Absence{What: what, Why: why})
	}
	for _, source := range []struct {
		what     string
		sensor   metrics.Source
		measured bool
	}{
		{"power", metrics.SensorMeter, run.Power != nil && run.Power.MeanW != nil},
		{"temperature", metrics.SensorTemperature, run.TemperatureC != nil},
		{"CPU clock", metrics.SensorClock, run.FrequencyMHz != nil},
		{"throttling", metrics.SensorThrottle, run.ThrottledS != nil},
		{"process memory", metrics.SensorProcess, run.PeakProcessRSSBytes != nil},
		{"available memory", metrics.SensorMemory, run.SystemAvailableMinBytes != nil},
		{"GPU memory", metrics.SensorGPUMemory, run.PeakGPUMemoryBytes != nil},
		{"swap", metrics.SensorSwap, run.SwapOutPages != nil},
		{"OOM kills", metrics.SensorOOM, run.OOMKills != nil},
	} {
		if !source.measured {
			add(source.what, cmp.Or(a.sensors.lacks(source.sensor, "", nil), "the record holds no reading"))
		}
	}
	if len(a.meters) > 0 && a.idle == nil && len(a.groups) > 0 {
		add("energy above idle", "the run has no idle baseline")
	}
	for _, m := range a.meters {
		var names []string
		for _, g := range filter(a.groups, func(g *group) bool { return m.blurs(g.whole) }) {
			names = append(names, g.plan.Name)
		}
		if names != nil {
			add(fmt.Sprintf("energy per token and request in %s by meter %s", strings.Join(names, ", "), m.Name), "a turn is shorter than one of its readings")
		}
	}
	for _, about := range []struct {
		what, why string
		applies   func(g *summary.Group) bool
	}{
		{"tokens", "no count of them came with the replies", func(g *summary.Group) bool { return traits.Of(g.Kind).Streams && g.OutputTokens == nil }},
		{"cache state", "the replies do not say how much of a prompt was cached", func(g *summary.Group) bool { return g.Cache != nil && g.Cache.Observed == trace.Unknown }},
		{"first visible text", "the product sent no mark for it", func(g *summary.Group) bool { return g.Via == manifest.ViaProduct && g.FirstVisibleMS == nil }},
		{"energy per token and request", "groups that run together share their energy", func(g *summary.Group) bool { return g.Power != nil && len(g.SharedWith) > 0 }},
	} {
		var names []string
		for i := range a.Summary.Groups {
			if g := &a.Summary.Groups[i]; g.Success > 0 && about.applies(g) {
				names = append(names, g.Name)
			}
		}
		if names != nil {
			add(about.what+" in "+strings.Join(names, ", "), about.why)
		}
	}
}
