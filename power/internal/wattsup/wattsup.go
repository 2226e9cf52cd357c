// Package wattsup reads the Watts Up? Pro and .net wall meters. It never sends
// "#R,W,0;", which erases the meter's own log.
package wattsup

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"edgesoak/power/internal/serialport"
	"edgesoak/power/internal/source"
)

const (
	recordStart = "#d,"
	// Units without USB leave out the last two fields.
	allFields, fewerFields = 18, 16
	// maxWatts is more than any socket that the meter fits can carry.
	maxWatts = 4000
	// counterStep is a tenth of a watt-hour.
	counterStep = 360
)

type meter struct{ interval time.Duration }

// New returns the protocol for an interval of whole seconds.
func New(interval time.Duration) (serialport.Protocol, source.Info) {
	return meter{interval}, source.Info{
		Period: interval, Averages: interval == time.Second,
		Accuracy:   "±(1.5 % + 0.3 W), from 0.5 W",
		StuckAfter: time.Minute, CounterStep: counterStep,
	}
}

func (m meter) Begin(_ context.Context, w *serialport.Wire) error {
	return w.Ask(fmt.Sprintf("#L,W,3,E,,%d;", m.interval/time.Second))
}

func (meter) Farewell() string { return "#L,R,0;" }

func (m meter) Next(ctx context.Context, w *serialport.Wire) (source.Reading, error) {
	patience := m.interval + 2*time.Second
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		whole := w.InStep()
		text, err := w.Line(ctx, patience, ";")
		if err != nil {
			return source.Empty(), err
		}
		// Whatever precedes the last # is noise, and records of other kinds are no readings.
		if at := strings.LastIndexByte(text, '#'); at >= 0 {
			if text = text[at:]; !strings.HasPrefix(text, recordStart) {
				continue
			}
		} else if !whole {
			continue
		}
		r, err := parse(text)
		r.At = w.Arrived()
		return r, err
	}
	return source.Empty(), source.Gapf(source.NoReply, "no data record came for %s", patience)
}

func (m meter) Peek(ctx context.Context, w *serialport.Wire) (source.Reading, error) {
	r, err := m.Next(ctx, w)
	if source.Status(err) == source.NoReply {
		err = source.Gapf(source.Invalid, "the port opens; a Watts Up? is silent until a run starts its logging, so it was not tested")
	}
	return r, err
}

// parse is strict about every field, because a record has no checksum.
func parse(record string) (source.Reading, error) {
	fields := strings.Split(record, ",")
	count := len(fields) - 3
	sound := strings.HasPrefix(record, recordStart) && (count == allFields || count == fewerFields) && fields[2] == strconv.Itoa(count)
	var values [allFields]float64
	for i := 0; sound && i < count; i++ {
		values[i] = math.NaN()
		if text := strings.TrimSpace(fields[3+i]); text != "_" {
			value, err := strconv.ParseUint(text, 10, 32)
			values[i], sound = float64(value), err == nil
		}
	}
	r := source.Empty()
	if !sound || values[0] > maxWatts*10 {
		return r, source.Gapf(source.Garbage, "%.60q is not a data record", record)
	}
	if math.IsNaN(values[0]) {
		return r, source.Gapf(source.Invalid, "the meter is not set to log watts")
	}
	if lostADigit(values) {
		return r, source.Gapf(source.Garbage, "the watts of %.60q are far below what its other fields show, so a digit was lost", record)
	}
	r.Watts, r.Volts, r.Amps, r.Joules = values[0]/10, values[1]/10, values[2]/1000, values[3]*counterStep
	return r, nil
}

// lostADigit reports whether every other field that shows the power is far above the watts. A number that loses a
// digit falls to half or less. One field is not enough if there are more, since they are not all of the same instant.
func lostADigit(values [allFields]float64) bool {
	const watts, volts, amps, mostWatts, leastWatts, powerFactor = 0, 1, 2, 7, 10, 13
	const leastShare = 0.6
	others := []float64{values[mostWatts], values[leastWatts], values[volts] * values[amps] / 1000 * values[powerFactor] / 100}
	others = slices.DeleteFunc(others, math.IsNaN)
	return len(others) > 0 && values[watts] < leastShare*slices.Min(others)
}
