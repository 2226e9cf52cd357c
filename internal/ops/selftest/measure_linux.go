package selftest

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"periph.io/x/conn/v3/i2c"

	"edgesoak/board"
	"edgesoak/internal/plan"
	"edgesoak/internal/sys/child"
	"edgesoak/power"
	"edgesoak/sensors"
	"edgesoak/trace"
)

// Options say what to test, and how.
type Options struct {
	Sysroot string
	// Plan gives meters, probes and a limit on temperature. The board's own rails are tested too.
	Plan     *plan.Plan
	Duration time.Duration
	// Load is one pulse, which lasts until its context ends. See [Burn].
	Load func(context.Context)
	// VendorTools asks for tegrastats and vcgencmd, where they are on the PATH.
	VendorTools bool
	// OpenI2C stands in for /dev/i2c-N when it is not nil.
	OpenI2C func(bus int) (i2c.BusCloser, error)
	// Stage hears of each pulse and rest. It must not block.
	Stage func(string)
}

const interval = 100 * time.Millisecond

type measurer struct {
	Options
	board  *board.Board
	clock  trace.Clock
	record *Record
	// instruments each write to their own part of the record until their context ends.
	instruments []func(context.Context)
}

// Measure idles, loads every core in pulses, and idles again. It ends the load
// early on a hot board. A sensor's fault is in the record, and is no error.
func Measure(ctx context.Context, o Options) (*Record, error) {
	b := board.Detect(o.Sysroot)
	m := &measurer{Options: o, board: b, clock: trace.NewClock(), record: &Record{
		Board: b.Identity(), Module: b.Module(), Embedded: hasDeviceTree(b), Simulated: o.Sysroot != "",
		StopC: stopC(b.Zones(), o.Plan.Limits.MaxTemperatureC),
	}}
	cool, overheat := context.WithCancel(ctx)
	defer overheat()
	sampler, err := m.openSampler(overheat)
	if err != nil {
		return nil, err
	}
	defer sampler.Close()
	for _, meter := range m.openMeters(ctx) {
		defer meter.Close()
	}
	if o.VendorTools {
		m.findTools()
	}

	recording, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, instrument := range m.instruments {
		running.Go(func() { instrument(recording) })
	}
	m.pulse(ctx, cool)
	stop()
	running.Wait()
	return m.record, context.Cause(ctx)
}

func hasDeviceTree(b *board.Board) bool {
	return slices.ContainsFunc([]string{"sys/firmware/devicetree/base", "proc/device-tree"}, func(dir string) bool {
		_, err := os.Stat(filepath.Join(b.Root(), dir))
		return err == nil
	})
}

// stopC is the lowest temperature at which throttling holds a zone, or the plan's limit.
func stopC(zones []board.Zone, limit *float64) float64 {
	const unknownBoardC, belowShutdownC = 85, 10
	stop := math.Inf(1)
	for _, zone := range zones {
		if zone.SoC && zone.TargetC > 0 {
			stop = min(stop, zone.TargetC)
		} else if zone.SoC && zone.CriticalC > 0 {
			stop = min(stop, zone.CriticalC-belowShutdownC)
		}
	}
	if math.IsInf(stop, 1) {
		stop = unknownBoardC
	}
	if limit != nil {
		stop = min(stop, *limit)
	}
	return stop
}

// pulse follows the schedule. cool ends when the board is too hot for more load.
func (m *measurer) pulse(ctx, cool context.Context) {
	r := m.record
	part := func(seconds time.Duration) time.Duration { return m.Duration / scheduleSeconds * seconds }
	var own time.Duration
	var loadedMS float64
	m.Stage("at rest")
	sleep(cool, part(firstRestSeconds))
	for i, step := range schedule {
		if cool.Err() != nil {
			break
		}
		m.Stage(fmt.Sprintf("pulse %d of %d", i+1, len(schedule)))
		loading, stop := context.WithTimeout(cool, part(step.load))
		fromMS, before := m.clock.Now(), ownCPU()
		m.Load(loading)
		stop()
		pulse := Pulse{fromMS, m.clock.Now()}
		own, loadedMS = own+ownCPU()-before, loadedMS+pulse.ToMS-pulse.FromMS
		// A pulse that heat cut to less than half tells nothing, and ends the record.
		if pulse.ToMS-pulse.FromMS < trace.Millis(part(step.load))/2 {
			break
		}
		r.Pulses = append(r.Pulses, pulse)
		m.Stage("at rest")
		sleep(ctx, part(step.rest))
		r.EndMS = m.clock.Now()
	}
	r.TooHot = cool.Err() != nil
	if loadedMS > 0 {
		r.OwnLoadPct = 100 * trace.Millis(own) / loadedMS / float64(onlineCores())
	}
}

// sleep reports whether the whole time has passed.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

func (m *measurer) openSampler(overheat func()) (*sensors.Sampler, error) {
	r := m.record
	options := sensors.Options{Board: m.board, Clock: m.clock, Interval: interval, OnEvent: func(event trace.Event) {
		i := slices.IndexFunc(r.Channels, func(c Channel) bool { return c.Name == event.Source })
		if i >= 0 && event.Kind == trace.EventSensorFault {
			r.Channels[i].Fault = event.Message
		}
	}}
	for _, probe := range m.Plan.Probes {
		options.Probes = append(options.Probes, sensors.Probe(probe))
	}
	sampler, err := sensors.New(options)
	if err != nil { // only a probe can be at fault, and the rest is still worth testing
		r.ProbeFault, options.Probes = err.Error(), nil
		if sampler, err = sensors.New(options); err != nil {
			return nil, err
		}
	}
	for _, channel := range sampler.Channels() {
		r.Channels = append(r.Channels, Channel{Channel: channel})
	}
	m.instruments = append(m.instruments, func(ctx context.Context) {
		sampler.Run(ctx, func(ms float64, values []float64) {
			for i, value := range values {
				c := &r.Channels[i]
				if !math.IsNaN(value) {
					c.Series = append(c.Series, Point{ms, value})
				}
				if c.Role == trace.RoleTemperature && value >= r.StopC {
					overheat()
				}
			}
		})
	})
	return sampler, nil
}

// openMeters opens the plan's meters, and then each rail of the board that is not among them.
func (m *measurer) openMeters(ctx context.Context) (opened []*power.Meter) {
	r := m.record
	for n, config := range slices.Concat(m.Plan.Meters, power.OnBoard(m.board)) {
		entry := Meter{Meter: trace.Meter{Name: cmp.Or(config.Name, config.Driver)}, Declared: n < len(m.Plan.Meters), Gaps: map[string]int{}}
		meter, err := power.Open(ctx, config, power.Options{Clock: m.clock, Board: m.board, Interval: interval, OpenI2C: m.OpenI2C})
		if err != nil {
			entry.Fault = err.Error()
			r.Meters = append(r.Meters, entry)
			continue
		}
		opened, entry.Meter = append(opened, meter), meter.Describe()
		if !entry.Declared && slices.ContainsFunc(r.Meters, entry.repeats) {
			continue
		}
		i := len(r.Meters)
		r.Meters = append(r.Meters, entry)
		m.instruments = append(m.instruments, func(ctx context.Context) { meter.Run(ctx, r.Meters[i].addReading, r.Meters[i].addEvent) })
	}
	return opened
}

func (m *Meter) repeats(other Meter) bool {
	return other.Declared && m.Driver == other.Driver && m.Settings["rails"] == other.Settings["rails"]
}

func (m *Meter) addReading(reading trace.PowerReading) {
	if reading.Status == trace.PowerOK {
		m.Watts = append(m.Watts, Point{reading.ElapsedMS, reading.Watts})
	} else {
		m.Gaps[reading.Status]++
	}
}

func (m *Meter) addEvent(event trace.Event) {
	if event.Kind == trace.EventSensorFault {
		m.Fault = event.Message
	}
}

func (m *measurer) findTools() {
	r := m.record
	for _, tool := range vendorTools {
		if _, err := (child.Spec{Command: []string{tool.name}}).LookPath(); err != nil {
			continue
		}
		i := len(r.Tools)
		r.Tools = append(r.Tools, Tool{Name: tool.name})
		m.instruments = append(m.instruments, func(ctx context.Context) {
			if err := tool.watch(ctx, m.clock, &r.Tools[i]); err != nil {
				r.Tools[i].Fault = err.Error()
			}
		})
	}
}
