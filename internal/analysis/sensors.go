package analysis

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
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
		if rail := s.railBehind(metric); rail != "" {
			problems = append(problems, fmt.Errorf("the criterion %s of %s cannot be checked here: meter %s sees only a rail of the board. %s",
				criterion.Metric, groupLabel(criterion.Group), rail, remedyWholeLoad))
		}
	}
	for _, plan := range m.Test.Groups {
		if plan.Steady != nil && plan.Steady.AfterMS == nil && m.Test.Host(&plan) == nil {
			need(fmt.Sprintf(`the slope rule of group %s (steady = { after = "1h" } needs no sensor)`, plan.Name),
				metrics.SensorTemperature, "", nil)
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
			doubts = append(doubts,
				fmt.Sprintf("the criterion %s of %s cannot pass: %s; mend that, or bound temperature_c.max and the other causes in throttle.causes_s",
					criterion.Metric, groupLabel(criterion.Group), why))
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
		metrics.SensorHeld: trace.RoleProcessHeld, metrics.SensorFiles: trace.RoleProcessFiles,
	}[sensor]
}

// lacks says why a source is not there, and is empty if it is.
func (s sensors) lacks(sensor metrics.Source, name string, plan *manifest.Group) string {
	var present bool
	var detail string
	switch sensor {
	case metrics.SensorMeter:
		present = name == "" && s.SystemPowerSource != nil ||
			slices.ContainsFunc(s.Channels.Meters, func(m trace.Meter) bool { return m.Name == name })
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
		return !slices.ContainsFunc(plan.Engines(), func(name string) bool { return s.Config.Engines[name].Attached })
	}
	return s.Config.Product != nil && s.Config.Product.Kind == "command" ||
		slices.ContainsFunc(slices.Collect(maps.Values(s.Config.Engines)), func(e trace.Engine) bool { return !e.Attached })
}

// heatUnwatched says why throttling by heat cannot be seen, and is empty if it can.
func (s sensors) heatUnwatched() string {
	watched, whyNot := s.hasColumn(trace.RoleThrottle, "heat")
	if watched {
		return ""
	}
	return fmt.Sprintf("throttling by heat is not watched (%s)", cmp.Or(whyNot, "the board shows no sign of it"))
}
