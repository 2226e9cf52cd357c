// Package meter simulates serial power meters byte by byte, on a real
// pseudo-terminal or on any other stream.
//
// It shares no code with the drivers, so that a slip in one shows in the other.
package meter

import (
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"sync"
	"time"
)

// Fault is a way in which a meter can go wrong while it stays plugged in.
type Fault int

// The faults.
const (
	Sound   Fault = iota
	Garbage       // noise takes the place of every reply
	Silent        // it has lost power, and with it its settings
	Frozen        // it goes on giving the values that it last had
)

// values are what a meter shows.
type values struct {
	watts, volts, amps, joules float64
	uptime                     time.Duration
}

// firmware is one make's behaviour. Each method returns the bytes to send.
type firmware interface {
	// hear is given all the input that it has not yet used.
	hear(input []byte, now values) (reply []byte, used int)
	// update comes with each new measurement.
	update(now values) []byte
	// period is the time that a measurement covers.
	period() time.Duration
}

type kind struct {
	boot               func() firmware
	volts, powerFactor float64
}

func kinds() map[string]kind {
	return map[string]kind{
		"pzem004t":    {func() firmware { return modbus{pzemRegisters, true} }, 230, 0.6},
		"sdm120":      {func() firmware { return modbus{sdmRegisters, false} }, 230, 0.6},
		"wattsup":     {func() firmware { return &wattsUp{} }, 120, 0.6},
		"wt310":       {func() firmware { return newAnalyser("YOKOGAWA,WT310E,SIMULATED,F1.01") }, 230, 0.6},
		"gpm8213":     {func() firmware { return newAnalyser("GWInstek,GPM-8213,SIMULATED,V1.05") }, 230, 0.6},
		"smartpower3": {func() firmware { return smartPower{} }, 19, 1},
	}
}

// Meter is a simulated meter that measures a load.
type Meter struct {
	kind
	watts func() float64
	stop  chan struct{}
	tasks sync.WaitGroup

	mu       sync.Mutex
	firmware firmware
	shown    values
	fault    Fault
	noise    *rand.Rand
	heard    []byte
	out      chan []byte // nil while unplugged
	hangUp   func()
}

// New starts a pzem004t, sdm120, wattsup, wt310, gpm8213 or smartpower3 that is not yet plugged in.
func New(name string, watts func() float64) (*Meter, error) {
	k, ok := kinds()[name]
	if !ok {
		return nil, fmt.Errorf("no simulated meter is called %q", name)
	}
	m := &Meter{kind: k, watts: watts, stop: make(chan struct{}), firmware: k.boot(), noise: rand.New(rand.NewPCG(1, 2))}
	m.shown.joules = 6205 * 3600
	m.show(watts(), 0)
	m.tasks.Go(m.measure)
	return m, nil
}

func (m *Meter) measure() {
	const samples = 10
	for began := time.Now(); ; {
		m.mu.Lock()
		period := m.firmware.period()
		m.mu.Unlock()
		var sum float64
		for range samples {
			began = began.Add(period / samples)
			select {
			case <-m.stop:
				return
			case <-time.After(time.Until(began)):
				sum += m.watts()
			}
		}
		m.mu.Lock()
		if m.fault != Frozen {
			m.show(sum/samples, period)
		}
		m.send(m.firmware.update(m.shown))
		m.mu.Unlock()
	}
}

func (m *Meter) show(watts float64, period time.Duration) {
	m.shown.uptime += period
	m.shown.watts = watts
	m.shown.joules += watts * period.Seconds()
	// No real supply holds still.
	m.shown.volts = m.volts * (1 + 0.002*math.Sin(m.shown.uptime.Seconds()))
	m.shown.amps = math.Abs(watts) / m.shown.volts / m.powerFactor
}

func (m *Meter) send(bytes []byte) {
	if len(bytes) == 0 || m.fault == Silent {
		return
	}
	if m.fault == Garbage {
		// The last byte stays, so that the noise is framed like a reply.
		for i := range len(bytes) - 1 {
			bytes[i] = byte(m.noise.Uint32())
		}
	}
	select {
	case m.out <- bytes:
	default: // a UART does not wait for a listener
	}
}

// Connect plugs the meter into a stream, which it closes when it is unplugged.
func (m *Meter) Connect(stream io.ReadWriteCloser) { m.connect(stream, func() { stream.Close() }) }

func (m *Meter) connect(stream io.ReadWriter, hangUp func()) {
	m.Unplug()
	out := make(chan []byte, 16)
	m.mu.Lock()
	m.out, m.hangUp = out, hangUp
	m.mu.Unlock()
	m.tasks.Go(func() {
		for bytes := range out {
			_, _ = stream.Write(bytes) // a failure is an unplug, which ends this loop
		}
	})
	m.tasks.Go(func() {
		var input []byte
		for chunk := make([]byte, 256); ; {
			n, err := stream.Read(chunk)
			if err != nil {
				return
			}
			input = m.hear(append(input, chunk[:n]...))
		}
	})
}

func (m *Meter) hear(input []byte) (rest []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for m.fault != Silent {
		reply, used := m.firmware.hear(input, m.shown)
		if used == 0 {
			return input
		}
		if len(m.heard) < 1<<16 {
			m.heard = append(m.heard, input[:used]...)
		}
		m.send(reply)
		input = input[used:]
	}
	return nil
}

// Heard returns the first 64 KiB of the commands that the meter was sent.
func (m *Meter) Heard() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return string(m.heard)
}

// SetFault makes the meter go wrong, or with [Sound] come right.
func (m *Meter) SetFault(fault Fault) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.fault = fault; fault == Silent {
		m.firmware = m.boot()
	}
}

// Unplug pulls the meter's cable; the meter goes on measuring.
func (m *Meter) Unplug() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.out != nil {
		close(m.out)
		m.hangUp()
		m.out = nil
	}
}

// Close unplugs the meter and stops it.
func (m *Meter) Close() {
	m.Unplug()
	close(m.stop)
	m.tasks.Wait()
}
