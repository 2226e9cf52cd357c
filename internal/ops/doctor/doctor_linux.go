package doctor

import (
	"context"
	"math"
	"os"
	"slices"
	"sync"
	"time"

	"edgesoak/board"
	"edgesoak/internal/plan"
	"edgesoak/internal/record/manifest"
	"edgesoak/power"
	"edgesoak/sensors"
	"edgesoak/sensors/memwatch"
	"edgesoak/trace"
)

// Report is what doctor found; as JSON it is the output of doctor --json.
type Report struct {
	Simulated   bool                 `json:"simulated"`
	Privileged  bool                 `json:"privileged"`
	Board       trace.Board          `json:"board"`
	Channels    []Reading            `json:"channels"`
	Rails       []Meter              `json:"rails"`
	MemoryWatch manifest.MemoryWatch `json:"memory_watch"`
	I2C         []Device             `json:"i2c_buses"`
	Serial      []Device             `json:"serial_ports"`
	// Checks are those of a plan; nil without one.
	Checks []Check `json:"checks"`

	// forBoot leaves out what may be there only after the next boot: servers, processes and keys.
	forBoot bool
}

// Reading is a channel with a live value, or the reason that it has none.
type Reading struct {
	trace.Channel
	Value   *float64 `json:"value"`
	Problem string   `json:"problem,omitempty"`
}

// Meter is a meter with a live reading, or the reason that it has none.
type Meter struct {
	Name    string   `json:"name"`
	Watts   *float64 `json:"watts"`
	Volts   *float64 `json:"volts"`
	Amps    *float64 `json:"amps"`
	Notes   []string `json:"notes,omitempty"`
	Problem string   `json:"problem,omitempty"`
}

// Examine looks at the board under sysroot for about a second, and checks p
// against it unless p is nil.
func Examine(ctx context.Context, sysroot string, p *plan.Plan) (*Report, error) {
	b := board.Detect(sysroot)
	r := &Report{Simulated: sysroot != "", Privileged: os.Geteuid() == 0, Board: b.Identity(), I2C: i2cBuses(b), Serial: serialPorts(b)}
	r.MemoryWatch.Method, r.MemoryWatch.Reason = memwatch.Probe()
	r.Rails = inspectMeters(ctx, b, power.OnBoard(b))
	var err error
	if r.Channels, err = takeReadings(ctx, sensors.Options{Board: b}, 11); err != nil {
		return nil, err
	}
	// The rails stand in for this column, which only repeats a meter.
	r.Channels = slices.DeleteFunc(r.Channels, func(c Reading) bool { return c.Role == trace.RoleSystemPower })
	if p != nil {
		r.checkPlan(ctx, b, p)
	}
	return r, nil
}

// takeReadings samples as a run would, and keeps each channel's latest value.
// A rate needs two readings, and the slowest of those come a second apart.
func takeReadings(ctx context.Context, options sensors.Options, samples int) ([]Reading, error) {
	faults := map[string]string{}
	options.Clock, options.Interval = trace.NewClock(), 100*time.Millisecond
	options.OnEvent = func(event trace.Event) {
		if event.Kind == trace.EventSensorFault {
			faults[event.Source] = event.Message
		}
	}
	sampler, err := sensors.New(options)
	if err != nil {
		return nil, err
	}
	defer sampler.Close()
	var readings []Reading
	for _, channel := range sampler.Channels() {
		readings = append(readings, Reading{Channel: channel})
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	sampler.Run(ctx, func(_ float64, values []float64) {
		for i, value := range values {
			if !math.IsNaN(value) {
				readings[i].Value = &value
			}
		}
		if samples--; samples <= 0 {
			stop()
		}
	})
	for i := range readings {
		readings[i].explain(faults[readings[i].Name])
	}
	return readings, nil
}

func (r *Reading) explain(fault string) {
	switch {
	case r.Value != nil:
	case r.Unavailable != "":
		r.Problem = r.Unavailable
	case fault != "":
		r.Problem = fault
	default:
		r.Problem = "no reading just now, as when its block is powered off, offline or slow to answer; a run keeps trying"
	}
}

// inspectMeters reads them all at once, since a silent one takes seconds.
func inspectMeters(ctx context.Context, b *board.Board, configs []power.Config) []Meter {
	meters := make([]Meter, len(configs))
	var reading sync.WaitGroup
	for i, config := range configs {
		reading.Go(func() {
			seen, err := power.Inspect(ctx, config, power.Options{Board: b})
			if err != nil {
				meters[i] = Meter{Name: config.Name, Problem: err.Error()}
				return
			}
			meters[i] = Meter{
				Name: config.Name, Watts: measured(seen.Watts), Volts: measured(seen.Volts), Amps: measured(seen.Amps), Notes: seen.Notes,
			}
		})
	}
	reading.Wait()
	return meters
}

func measured(value float64) *float64 {
	if math.IsNaN(value) {
		return nil
	}
	return &value
}
