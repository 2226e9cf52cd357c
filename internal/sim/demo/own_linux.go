package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"edgesoak/internal/format/human"
	"edgesoak/internal/plan"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/sim/chip"
	"edgesoak/internal/sim/llama"
	"edgesoak/internal/sim/thermal"
	"edgesoak/internal/sim/tinymodel"
	"edgesoak/internal/sys/child"
	"edgesoak/power"
)

// The simulated device at its own pace: a small model in a sealed box.
const (
	enclosureTime = 20 * time.Minute
	tokenTime     = 100 * time.Millisecond
	prefillTime   = 5 * time.Millisecond
	decisionTime  = 300 * time.Millisecond
	// MaxSpeed keeps a token longer than the delays of a busy machine.
	MaxSpeed = 60
)

// Adopt builds a rig for a user's own plan, and changes that plan to run on it. Nothing of the real
// set-up is started or reached but the product's and the tasks' own commands.
// The clock runs speed times faster; 0 picks a speed at which the plan takes a minute or a few.
func Adopt(p *plan.Plan, speed int) (*Rig, error) {
	if err := checkSimulable(p); err != nil {
		return nil, err
	}
	rig, ctx, err := newRig()
	if err != nil {
		return nil, err
	}
	rig.Plan, rig.speed = p, cmp.Or(speed, speedFor(&p.Test))
	if err := errors.Join(rig.adoptBoard(ctx), rig.adoptEngines()); err != nil {
		rig.Close()
		return nil, fmt.Errorf("set up the simulation: %w", err)
	}
	// These would refuse the simulated board, change a real one, or tell others of a result that is none.
	p.Require, p.Board, p.Live = plan.Require{}, manifest.BoardSettings{}, plan.Live{}
	rig.hasten()
	return rig, nil
}

// CannotSimulate is the error of a plan that needs something real.
type CannotSimulate struct{ error }

func checkSimulable(p *plan.Plan) error {
	var faults []error
	if p.Product != nil && p.Product.Kind != plan.KindCommand {
		faults = append(faults, errors.New("a [product] with a url is a real server; leave it out for the demo"))
	}
	for _, engine := range p.Engines {
		if !slices.Contains([]string{plan.KindLlamaCpp, plan.KindOllama, plan.KindOpenAI, plan.KindArdana}, engine.Kind) {
			faults = append(faults, fmt.Errorf("engine %s: %s has no simulator; leave it out for the demo", engine.Name, engine.Kind))
		}
	}
	for _, group := range p.Test.Groups {
		if !slices.Contains([]string{"", manifest.KindChat, manifest.KindDecision, "embedding", "rerank"}, group.Kind) {
			faults = append(faults, fmt.Errorf("group %s: a %s group needs the real engine; leave it out for the demo",
				group.Name, group.Kind))
		}
	}
	if len(faults) > 0 {
		return CannotSimulate{errors.Join(faults...)}
	}
	return nil
}

func speedFor(test *manifest.Test) int {
	const requestMS, wantedMS = 5000, 60_000
	totalMS := test.IdleMS
	for _, group := range test.Groups {
		if test.Host(&group) == nil {
			totalMS += cmp.Or(group.DurationMS, float64(group.Requests)*(requestMS+group.ThinkMS))
		}
	}
	return int(min(max(math.Round(totalMS/wantedMS), 1), MaxSpeed))
}

func (r *Rig) faster(d time.Duration) time.Duration { return d / time.Duration(r.speed) }

// adoptBoard gives each of the plan's meters and probes a simulated one of the same name.
func (r *Rig) adoptBoard(ctx context.Context) error {
	const supplyVolts, shuntOhms, firstAddress, addresses = 19, 0.01, 0x40, 16
	p := r.Plan
	options := thermal.Options{TimeConstant: r.faster(enclosureTime)}
	if roomC, given := manifest.EnvironmentNumber(p.Environment, manifest.KeyAmbientC); given {
		options.AmbientC = cmp.Or(roomC, math.SmallestNonzeroFloat64) // 0 would ask for the default
	}
	if len(p.Meters) == 0 {
		p.Meters = []power.Config{{Name: "dc", Driver: "ina226"}}
	}
	if slices.ContainsFunc(p.Meters, func(m power.Config) bool { return m.Where() == "battery" }) {
		wattHours, given := manifest.EnvironmentNumber(p.Environment, manifest.KeyBatteryWh)
		if !given {
			wattHours = 99
		}
		options.BatteryWh = wattHours / float64(r.speed)
	}
	board, err := thermal.New(r.Sysroot, options)
	if err != nil {
		return err
	}
	r.board, r.Bus = board, chip.Bus{}
	r.running.Go(func() { board.Run(ctx) })
	for i := range p.Probes {
		p.Probes[i].Path = filepath.Join(r.Sysroot, thermal.RoomProbe)
	}
	for i, real := range p.Meters {
		if real.Driver == "power_supply" {
			p.Meters[i] = power.Config{Name: real.Name, Driver: real.Driver, Interval: "100ms"}
			continue
		}
		watts, address := board.Watts, firstAddress+i%addresses
		if real.Where() == "wall" {
			watts = func() float64 { return atTheWall(board.Watts()) }
		}
		r.Bus[uint16(address)] = chip.INA226(ctx, shuntOhms, func() (volts, amps float64) { return supplyVolts, watts() / supplyVolts })
		p.Meters[i] = power.Config{
			Name: real.Name, Driver: "ina226", Point: real.Where(),
			Bus: new(7), Address: &address, ShuntOhms: new(shuntOhms),
		}
	}
	return nil
}

// adoptEngines puts a simulated server in each engine's place.
func (r *Rig) adoptEngines() error {
	model := filepath.Join(r.dir, "model.gguf")
	for i, real := range r.Plan.Engines {
		e := plan.Engine{Name: real.Name, Kind: real.Kind, Model: real.Model,
			ReadyTimeout: time.Minute, ReuseConnections: real.ReuseConnections}
		e.Args = []string{"--sim-board", filepath.Join(r.Sysroot, "sim")}
		if real.Kind == plan.KindArdana {
			e.Command, e.Args = append(child.Self(), "sim", "ardana"), append(e.Args, "--sim-row", r.faster(decisionTime).String())
		} else {
			e.Kind, e.Model, e.Command = plan.KindLlamaCpp, model, append(child.Self(), "sim", "llama-server")
			pace := []string{"--sim-token", r.faster(tokenTime).String(), "--sim-prefill", r.faster(prefillTime).String()}
			e.Args = slices.Concat(e.Args, pace, llama.Understood(real.Args))
		}
		r.Plan.Engines[i] = e
	}
	// Under sudo the server runs as the plain user, who must be able to read the model.
	return errors.Join(os.Chmod(r.dir, 0o755), tinymodel.Write(model))
}

// hasten divides the plan's times by the speed, and multiplies its rates. Its limits stay as they are.
func (r *Rig) hasten() {
	p, speed := r.Plan, float64(r.speed)
	const shortestIdleMS = 2000 // some readings of each meter
	p.Test.IdleMS = max(p.Test.IdleMS/speed, min(p.Test.IdleMS, shortestIdleMS))
	if perHour, given := manifest.EnvironmentNumber(p.Environment, manifest.KeyRequestsPerHour); given {
		p.Environment[manifest.KeyRequestsPerHour] = perHour * speed
	}
	for i := range p.Test.Groups {
		// What a group points to may be shared with the groups that copy it, so each gets its own.
		g := &p.Test.Groups[i]
		if g.Arrival == manifest.ArrivalReplay {
			continue // its times are in the prompt file
		}
		g.DurationMS, g.ThinkMS, g.Rate = g.DurationMS/speed, g.ThinkMS/speed, g.Rate*speed
		if rule := g.Steady; rule != nil {
			g.Steady = &manifest.SteadyRule{SlopeCPerMin: rule.SlopeCPerMin * speed,
				OverMS: rule.OverMS / speed, HoldMS: rule.HoldMS / speed}
			if rule.AfterMS != nil {
				g.Steady.AfterMS = new(*rule.AfterMS / speed)
			}
		}
		if g.Cooldown != nil {
			g.Cooldown = &manifest.Cooldown{ToC: g.Cooldown.ToC, TimeoutMS: g.Cooldown.TimeoutMS / speed}
		}
		if g.Cancel != nil {
			g.Cancel = &manifest.Cancel{Share: g.Cancel.Share, AfterMS: g.Cancel.AfterMS / speed}
		}
		if g.Range != nil && g.Sweep == "rate" {
			g.Range = new(*g.Range)
			g.Range.From, g.Range.To = g.Range.From*speed, g.Range.To*speed
		}
	}
}

// Introduction says what the demo has made of a user's plan.
func (r *Rig) Introduction() string {
	text := "The plan runs on a simulated board, with simulated servers and meters. Its figures say nothing about your device."
	if r.Plan.HasSearch {
		text += "\nThe plan's [search] is left out: only its own set-up runs. 'edgesoak demo search' shows a search."
	}
	if r.speed > 1 {
		text += fmt.Sprintf("\nTime runs %d times faster: the plan's times and the server's are divided by that, and rates are multiplied.",
			r.speed)
	}
	return text
}

// UntilFlat returns a context that ends when the simulated battery is empty.
func (r *Rig) UntilFlat(ctx context.Context) context.Context {
	ctx, stop := context.WithCancelCause(ctx)
	go func() {
		select {
		case lasted := <-r.board.Flat():
			stop(fmt.Errorf("the simulated battery was flat after %s h of the plan's time", human.Figure(lasted.Hours()*float64(r.speed))))
		case <-ctx.Done():
		}
	}()
	return ctx
}
