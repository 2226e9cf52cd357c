package power

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"sync"
	"time"

	"periph.io/x/conn/v3/i2c"

	"edgesoak/board"
	"edgesoak/internal/sys/alarm"
	"edgesoak/power/internal/serialport"
	"edgesoak/power/internal/source"
	"edgesoak/trace"
)

// Options are what a meter takes from the run. Each has a default.
type Options struct {
	Clock trace.Clock
	Board *board.Board
	// Interval is that of chips and rails whose Config has none. Serial meters have their own.
	Interval time.Duration
	// OpenI2C stands in for /dev/i2c-N when it is not nil.
	OpenI2C func(bus int) (i2c.BusCloser, error)

	openPort      func(serialport.Settings) (serialport.Port, error)
	plugTransport http.RoundTripper
}

func (o Options) withDefaults() Options {
	if o.Clock == (trace.Clock{}) {
		o.Clock = trace.NewClock()
	}
	if o.Board == nil {
		o.Board = board.Detect("")
	}
	if o.openPort == nil {
		o.openPort = serialport.OpenPort
	}
	o.Interval = max(cmp.Or(o.Interval, 100*time.Millisecond), 10*time.Millisecond)
	return o
}

const (
	// patience is how long a driver may overrun two periods before it counts as hung.
	patience = 4 * time.Second
	// openTime is the least time that a meter has to give its first sound answer.
	openTime = 3 * time.Second
)

// Meter is an open meter. [Meter.Latest] may be called from any goroutine.
type Meter struct {
	clock       trace.Clock
	description trace.Meter
	info        source.Info
	notes       []string
	lag         time.Duration
	first       answer // the one that proved it
	// Equal readings are stuck once they have lasted stuckAfter and stand for stuckJoules.
	stuckAfter  time.Duration
	stuckJoules float64

	// The driver has a goroutine to itself, since neither I2C nor sysfs takes a deadline.
	asks    chan context.Context
	answers chan answer
	asked   bool // an answer is still to come
	hung    *alarm.Alarm
	close   func() error

	mu     sync.Mutex
	latest trace.PowerReading
}

type answer struct {
	source.Reading
	err error
}

// Open sets a meter up and proves that it answers. Its error names the meter and the likely fix.
func Open(ctx context.Context, c Config, o Options) (*Meter, error) {
	m, err := open(ctx, c, o.withDefaults())
	return m, c.named(err)
}

func (c Config) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("meter %s (%s): %w", cmp.Or(c.Name, c.Driver), c.Driver, err)
}

func open(ctx context.Context, c Config, o Options) (*Meter, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	d, _ := c.driver()
	src, info, err := d.open(ctx, c, o)
	if err != nil {
		return nil, err
	}
	m := &Meter{clock: o.Clock, info: info, lag: duration(c.Lag), description: trace.Meter{
		Name: cmp.Or(c.Name, c.Driver), Driver: c.Driver, Point: cmp.Or(c.Point, d.point),
		PeriodMS: trace.Millis(info.Period), Averages: info.Averages, FilterMS: trace.Millis(info.Filter),
		Accuracy: cmp.Or(c.Accuracy, info.Accuracy), Partial: info.Partial, Settings: info.Settings,
	}}
	if m.stuckAfter = info.StuckAfter; c.StuckAfter != "" {
		m.stuckAfter = duration(c.StuckAfter)
	} else {
		m.stuckJoules = 3 * info.CounterStep
	}
	m.serve(src)
	m.first = firstAnswer(ctx, func() answer { return m.next(ctx, 2*info.Period+3*patience) })
	if !source.Answered(m.first.err) {
		m.Close()
		return nil, cmp.Or(ctx.Err(), d.explain(c, m.first.err))
	}
	m.notes = notes(info, checkSign(m.first, m.description.Point))
	return m, nil
}

func (m *Meter) serve(src source.Source) {
	m.asks, m.answers, m.hung = make(chan context.Context, 1), make(chan answer, 1), alarm.New()
	closed := make(chan error, 1)
	go func() {
		for ctx := range m.asks {
			reading, err := src.Next(ctx)
			m.answers <- answer{reading, err}
		}
		closed <- src.Close()
	}()
	m.close = sync.OnceValue(func() error {
		close(m.asks)
		select {
		case err := <-closed:
			return err
		case <-time.After(patience):
			return fmt.Errorf("meter %s hangs, and stays open until it answers", m.description.Name)
		}
	})
}

var errHung = &source.Gap{Status: source.Stuck, Cause: errors.New("a read has not returned; the bus or its driver hangs")}

// next waits for the driver's next answer, or for limit.
func (m *Meter) next(ctx context.Context, limit time.Duration) answer {
	if !m.asked {
		m.asked = true
		m.asks <- ctx
	}
	m.hung.Set(time.Now().Add(limit))
	defer m.hung.Stop()
	select {
	case a := <-m.answers:
		m.asked = false
		return a
	case <-m.hung.C:
		return answer{source.Empty(), errHung}
	case <-ctx.Done():
		return answer{source.Empty(), ctx.Err()}
	}
}

// firstAnswer asks until a meter answers. Many reset when their port is opened:
// they send noise and miss the first request. So there are always two tries, and
// a meter is never given up at its first silence.
func firstAnswer(ctx context.Context, ask func() answer) answer {
	deadline := time.Now().Add(openTime)
	for tries, silences := 1, 0; ; tries++ {
		a := ask()
		status := source.Status(a.err)
		if status == source.NoReply {
			silences++
		}
		mayRecover := status == source.NoReply || status == source.Garbage || status == source.BrownOut
		mayRetry := time.Now().Before(deadline) || tries == 1 || status == source.NoReply && silences == 1
		if !mayRecover || !mayRetry || ctx.Err() != nil {
			return a
		}
	}
}

// checkSign makes a gap of power that flows backwards anywhere but at a battery.
// Left as a number, it would pass any limit.
func checkSign(a answer, point string) answer {
	const offsetWatts = 0.05 // a converter's offset, on a rail that is off
	if a.err == nil && a.Watts < -offsetWatts && point != pointBattery {
		a.err = source.Gapf(source.Negative,
			"the meter reads %.3g W; swap the wires of a shunt that is the wrong way round, or fix an analyser's range", a.Watts)
	}
	return a
}

func notes(info source.Info, first answer) []string {
	var notes []string
	if amps := info.FullScaleAmps; amps > 0 {
		ceiling := fmt.Sprintf("the shunt clips at %.3g A", amps)
		if first.Volts >= 0.1 {
			ceiling += fmt.Sprintf(", which is %.1f W at the present %.1f V", amps*first.Volts, first.Volts)
		}
		if share := math.Abs(first.Amps) / amps; share > 0.5 && first.err == nil {
			ceiling += fmt.Sprintf("; the device already draws %.0f %% of that, so fit a smaller shunt", 100*share)
		}
		notes = append(notes, ceiling)
	}
	if first.err != nil {
		notes = append(notes, "no usable reading just now: "+first.err.Error())
	}
	return append(notes, info.Notes...)
}

// Describe returns the meter's entry in a run's manifest.
func (m *Meter) Describe() trace.Meter { return m.description }

// Notes are what a user should hear before the run, such as the shunt's ceiling
// in watts. They do not name the meter.
func (m *Meter) Notes() []string { return m.notes }

// Latest returns the newest reading, and whether it is usable and recent at nowMS.
func (m *Meter) Latest(nowMS float64) (watts float64, fresh bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.latest.Status != trace.PowerOK || nowMS-m.latest.ElapsedMS > 2*m.description.PeriodMS+trace.Millis(m.lag) {
		return math.NaN(), false
	}
	return m.latest.Watts, true
}

// Close frees the meter, and leaves a chip set up as it was found. Call it after Run has returned.
func (m *Meter) Close() error { return m.close() }

// Run reports each reading and event until ctx ends, from the calling goroutine.
// A meter that fails gives rows whose status names the gap, and is tried again.
func (m *Meter) Run(ctx context.Context, row func(trace.PowerReading), event func(trace.Event)) {
	w := newChecker(m, event)
	defer w.finish()
	take := func(a answer) {
		if reading, ok := w.judge(checkSign(a, m.description.Point)); ok {
			m.mu.Lock()
			m.latest = reading
			m.mu.Unlock()
			row(reading)
		}
	}
	// The next reading may be a whole period away, which would begin the record with a gap.
	if m.first.err == nil && time.Since(m.first.At) < m.info.Period {
		take(m.first)
	}
	for {
		a := m.next(ctx, 2*m.info.Period+patience)
		if ctx.Err() != nil {
			return
		}
		take(a)
	}
}
