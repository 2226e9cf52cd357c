package power

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"edgesoak/board"
	"edgesoak/internal/analysis/energy"
	"edgesoak/internal/analysis/summary"
	simchip "edgesoak/internal/sim/chip"
	simmeter "edgesoak/internal/sim/meter"
	"edgesoak/power/internal/serialport"
	"edgesoak/trace"
)

// smartPower3 is the pattern that docs/power.md gives.
const smartPower3 = `^(?P<tick>\d{10}),\d{5},\d{4},\d{5},\d,(?P<millivolts>\d{5}),(?P<milliamps>\d{4}),(?P<milliwatts>\d{5}),` +
	`\d,\w\w,\d{5},\d{4},\d{5},\d,\w\w,\w\w,\w\w$`

// cable is a serial line in memory, which unlike a pty can wait on a virtual clock.
type cable struct {
	toHost, toMeter chan []byte
	cut             chan struct{}
	cutOnce         sync.Once
}

func newCable() *cable {
	return &cable{toHost: make(chan []byte, 64), toMeter: make(chan []byte, 64), cut: make(chan struct{})}
}

func (c *cable) send(to chan []byte, p []byte) error {
	select {
	case <-c.cut:
		return io.ErrClosedPipe
	default:
	}
	select {
	case to <- slices.Clone(p):
	default: // the buffer is full
	}
	return nil
}

type meterEnd struct{ *cable }

func (e meterEnd) Read(p []byte) (int, error) {
	select {
	case bytes := <-e.toMeter:
		return copy(p, bytes), nil
	case <-e.cut:
		return 0, io.EOF
	}
}

func (e meterEnd) Write(p []byte) (int, error) { return len(p), e.send(e.toHost, p) }

func (e meterEnd) Close() error {
	e.cutOnce.Do(func() { close(e.cut) })
	return nil
}

type hostEnd struct{ *cable }

func (e hostEnd) Read(p []byte, timeout time.Duration) (n int, err error) {
	if len(e.toHost) == 0 {
		select {
		case bytes := <-e.toHost:
			return copy(p, bytes), nil
		case <-e.cut:
			return 0, io.EOF
		case <-time.After(timeout):
		}
	}
	for len(e.toHost) > 0 && n < len(p) {
		n += copy(p[n:], <-e.toHost)
	}
	return n, nil
}

func (e hostEnd) Write(p []byte) error { return e.send(e.toMeter, p) }

func (e hostEnd) Flush() error {
	for len(e.toHost) > 0 {
		<-e.toHost
	}
	return nil
}

func (hostEnd) Close() error { return nil }

// rig is a simulated meter with the keys and options that reach it.
type rig struct {
	config  Config
	options Options
	chip    simchip.Monitor
	serial  *simmeter.Meter

	mu    sync.Mutex
	cable *cable
	opens int
}

var (
	chips   = []string{"ina219", "ina226", "ina228", "ina238"}
	serials = []string{"pzem004t", "sdm120", "wattsup", "wt310", "gpm8213", "smartpower3"}
)

func bareOptions(t *testing.T) Options {
	return Options{Clock: trace.NewClock(), Board: board.Detect(t.TempDir())}
}

func chipConfig(driver string, ohms float64) Config {
	return Config{Name: "dc", Driver: driver, Bus: new(7), Address: new(0x41), ShuntOhms: &ohms}
}

func serialConfig(kind, port string) Config {
	if kind == "smartpower3" {
		return Config{Name: "m", Driver: "line", Port: port, Interval: "100ms", Pattern: smartPower3, Checksum: "sum_xor", Averages: true}
	}
	return Config{Name: "m", Driver: kind, Port: port}
}

func newRig(t *testing.T, kind string, watts func() float64) *rig {
	r := &rig{options: bareOptions(t)}
	load := func() (float64, float64) { return 19, watts() / 19 }
	switch kind {
	case "ina219":
		r.chip = simchip.INA219(t.Context(), 0.01, load)
	case "ina226":
		r.chip = simchip.INA226(t.Context(), 0.01, load)
	case "ina228":
		r.chip = simchip.INA228(t.Context(), 0.01, load)
	case "ina238":
		r.chip = simchip.INA238(t.Context(), 0.01, load)
	}
	if r.chip != nil {
		r.config, r.options.OpenI2C = chipConfig(kind, 0.01), simchip.Bus{0x41: r.chip}.Open
		return r
	}
	var err error
	if r.serial, err = simmeter.New(kind, watts); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.serial.Close)
	r.config, r.options.openPort = serialConfig(kind, "/dev/test"), r.openPort
	r.plug()
	return r
}

func (r *rig) plug() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cable = newCable()
	r.serial.Connect(meterEnd{r.cable})
}

func (r *rig) openPort(serialport.Settings) (serialport.Port, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.opens++
	select {
	case <-r.cable.cut:
		return nil, errors.New("there is no such port")
	default:
		return hostEnd{r.cable}, nil
	}
}

// recording is a running meter with all that it has reported.
type recording struct {
	*Meter
	stop func()

	mu     sync.Mutex
	rows   []trace.PowerReading
	events []trace.Event
}

func mustOpen(t *testing.T, c Config, o Options) *Meter {
	t.Helper()
	m, err := Open(t.Context(), c, o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := m.Close(); err != nil {
			t.Error(err)
		}
	})
	return m
}

func record(t *testing.T, m *Meter) *recording {
	r := &recording{Meter: m}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		m.Run(ctx, func(row trace.PowerReading) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.rows = append(r.rows, row)
		}, func(event trace.Event) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.events = append(r.events, event)
		})
	})
	r.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(r.stop)
	return r
}

func (r *rig) record(t *testing.T) *recording {
	t.Helper()
	return record(t, mustOpen(t, r.config, r.options))
}

// over integrates a stopped recording between two moments, in seconds.
func (r *recording) over(from, to float64) *summary.Power {
	integrator := energy.NewIntegrator(r.Describe())
	tally := integrator.Over(energy.Windows{{FromMS: from * 1000, ToMS: to * 1000}})
	for _, row := range r.rows {
		integrator.Add(row.ElapsedMS, row.Watts, row.Status)
	}
	return tally.Power()
}

func (r *recording) eventsOf(kind trace.EventKind) []trace.Event {
	return slices.DeleteFunc(slices.Clone(r.events), func(e trace.Event) bool { return e.Kind != kind })
}

func steady(watts float64) func() float64 { return func() float64 { return watts } }

func near(got, want, tolerance float64) bool {
	return math.Abs(got-want) <= tolerance || math.IsNaN(got) && math.IsNaN(want)
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error %v, want one with %q", err, part)
		}
	}
}

// wantRow checks the status and the values of a row; NaN stands for an empty cell.
func wantRow(t *testing.T, row trace.PowerReading, status string, watts, volts, amps float64) {
	t.Helper()
	if row.Status != status || !near(row.Watts, watts, 5e-4) || !near(row.Volts, volts, 5e-4) || !near(row.Amps, amps, 1e-6) {
		t.Errorf("got %s, %v W, %v V, %v A; want %s, %v W, %v V, %v A", row.Status, row.Watts, row.Volts, row.Amps, status, watts, volts, amps)
	}
}
