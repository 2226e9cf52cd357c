package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"edgesoak/board"
	"edgesoak/internal/analysis"
	"edgesoak/internal/plan"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/run/knobs"
	"edgesoak/internal/run/live"
	"edgesoak/internal/sys/child"
	"edgesoak/sensors"
	"edgesoak/trace"
)

// Check is one thing that a plan needs.
type Check struct {
	What    string `json:"what"`
	Result  string `json:"result"` // ok, warning or failed
	Message string `json:"message"`
}

const (
	resultOK      = "ok"
	resultWarning = "warning"
	resultFailed  = "failed"
)

// LoadPlan reads a plan as run would, or as record would if it only measures.
func LoadPlan(path string, o plan.Options) (*plan.Plan, error) {
	p, err := plan.LoadForRecord(path, o)
	if err == nil && onlyMeasures(p) {
		return p, nil
	}
	return plan.Load(path, o)
}

func onlyMeasures(p *plan.Plan) bool {
	return len(p.Engines) == 0 && p.Product == nil && len(p.Test.Groups) == 0 &&
		(len(p.Meters) > 0 || len(p.Probes) > 0 || p.Limits.MaxTemperatureC != nil)
}

// Failures counts the checks that would keep a run from starting.
func (r *Report) Failures() (n int) {
	for _, check := range r.Checks {
		if check.Result == resultFailed {
			n++
		}
	}
	return n
}

// check adds a failure if there is an error, and otherwise a pass.
func (r *Report) check(what string, err error, passed string) {
	if err == nil {
		r.Checks = append(r.Checks, Check{what, resultOK, passed})
		return
	}
	r.Checks = append(r.Checks, Check{what, resultFailed, err.Error()})
}

func (r *Report) warn(what, message string) {
	r.Checks = append(r.Checks, Check{what, resultWarning, message})
}

func (r *Report) checkPlan(ctx context.Context, b *board.Board, p *plan.Plan) {
	if onlyMeasures(p) {
		r.warn("plan", p.Name+" has no server and no group, so it serves 'edgesoak record' but not 'edgesoak run'")
	} else {
		r.check("plan", nil, fmt.Sprintf("%s (groups: %d, criteria: %d)", p.Name, len(p.Test.Groups), len(p.Test.Criteria)))
	}
	for _, warning := range p.Warnings {
		r.warn("prompts", warning.String())
	}
	for _, group := range p.Test.Groups {
		if preview := p.Inputs.Preview(group); preview != "" {
			r.check("first prompt", nil, preview)
			break
		}
	}
	r.checkClasses(p)
	r.checkBoardSettings(b, p)
	if unmet := p.Require.UnmetByBoard(r.Board); len(unmet) > 0 {
		r.check("require", errors.New(strings.Join(unmet, "\n")), "")
	} else if p.Require != (plan.Require{}) {
		r.check("require", nil, "the board meets it; what concerns the server is checked when that has started")
	}
	owner, err := child.LookupUser(p.User)
	if err != nil {
		r.check("user", err, "")
		return
	}
	r.checkPrograms(ctx, p, owner)
	r.checkLive(p.Live, owner)
	for _, meter := range inspectMeters(ctx, b, p.Meters) {
		switch what := "meter " + meter.Name; {
		case meter.Problem != "":
			r.check(what, errors.New(meter.Problem), "")
		case meter.Watts == nil:
			r.warn(what, meter.text())
		default:
			r.check(what, nil, meter.text())
		}
	}
	r.checkSensors(ctx, b, p)
}

func (r *Report) checkLive(settings plan.Live, owner *child.User) {
	if settings.Listen != "" || settings.Textfile != "" {
		r.check("live", live.Check(settings), "the metrics can be published")
	}
	if err := live.CheckOnEnd(settings, owner); err != nil {
		r.warn("live", err.Error())
	}
}

func (r *Report) checkBoardSettings(b *board.Board, p *plan.Plan) {
	if knobs.Changed(b.Root()) {
		r.warn("board", "a run has changed the board's settings and not yet restored them; if none is going on, 'sudo edgesoak resume' does that")
	}
	if p.Board != (manifest.BoardSettings{}) {
		r.check("board", knobs.Check(b.Root(), p.Board),
			"the board offers these settings; a run makes them, reads them back, and restores the old ones")
	}
}

// checkSensors reads each probe, and asks of the criteria what a run would.
func (r *Report) checkSensors(ctx context.Context, b *board.Board, p *plan.Plan) {
	m := manifest.Manifest{
		Test: p.Test, MemoryWatch: r.MemoryWatch, Config: manifest.Config{Limits: p.Limits, Engines: map[string]trace.Engine{}},
	}
	options := sensors.Options{Board: b, Processes: p.Subjects()}
	for _, engine := range p.Engines {
		m.Config.Engines[engine.Name] = trace.Engine{Attached: engine.URL != ""}
	}
	if p.Product != nil {
		m.Config.Product = &manifest.Product{Kind: p.Product.Kind}
	}
	readings, err := takeReadings(ctx, options, 1)
	for _, reading := range readings {
		m.Channels.Columns = append(m.Channels.Columns, reading.Channel)
	}
	for _, probe := range p.Probes {
		m.Channels.Columns = append(m.Channels.Columns, trace.Channel{Role: trace.RoleProbe, Subject: probe.Name})
		r.checkProbe(ctx, b, sensors.Probe(probe))
	}
	r.listMeters(&m, b, p)
	if len(p.Test.Criteria) == 0 && !onlyMeasures(p) {
		r.warn("criteria", "there are none, so the verdict can only be \"measured\"")
	}
	r.check("sensors", errors.Join(err, analysis.CheckSensors(&m)), "every criterion, rule and limit has one behind it")
	for _, doubt := range analysis.SensorDoubts(&m) {
		r.warn("sensors", doubt)
	}

	turning := func(c Reading) bool { return c.Unit == "rpm" && c.Value != nil && *c.Value > 0 }
	if p.PassiveCooling() && slices.ContainsFunc(r.Channels, turning) {
		r.warn("environment", "the plan declares passive cooling, but a fan is turning")
	}
}

func (r *Report) checkProbe(ctx context.Context, b *board.Board, probe sensors.Probe) {
	// Long enough for a 1-Wire conversion.
	readings, err := takeReadings(ctx, sensors.Options{Board: b, Probes: []sensors.Probe{probe}}, 11)
	if err != nil {
		r.check("probe "+probe.Name, err, "")
		return
	}
	reading := readings[slices.IndexFunc(readings, func(c Reading) bool { return c.Role == trace.RoleProbe })]
	r.check("probe "+probe.Name, nil, reading.text())
}

// listMeters names the meters that a run would have: the plan's, or else the rails that answer.
func (r *Report) listMeters(m *manifest.Manifest, b *board.Board, p *plan.Plan) {
	for _, meter := range p.Meters {
		m.Channels.Meters = append(m.Channels.Meters, trace.Meter{Name: meter.Name})
	}
	if len(p.Meters) > 0 {
		m.SystemPowerSource = &p.Meters[0].Name
		return
	}
	for _, rail := range r.Rails {
		if rail.Problem == "" {
			m.Channels.Meters = append(m.Channels.Meters, trace.Meter{Name: rail.Name})
		}
	}
	if board.TotalRails(b.Rails()) != nil && r.Rails[0].Problem == "" {
		m.SystemPowerSource = &r.Rails[0].Name
	}
}
