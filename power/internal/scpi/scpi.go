// Package scpi reads Yokogawa's WT310 and GW Instek's GPM-8213 power analysers.
//
// Their integrators are left alone: starting one means erasing what it holds.
package scpi

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"edgesoak/power/internal/serialport"
	"edgesoak/power/internal/source"
)

const (
	replyTimeout = time.Second
	readValues   = ":NUM:NORM:VAL?"
	readItems    = ":NUM:NORM:HEADER?"
	// readEvents also clears the event register, whose bit 0 is set by each update.
	readEvents = ":STAT:EESR?"
)

// Options say how to set an analyser up. A range of 0 stays as the panel has it.
type Options struct {
	Interval            time.Duration
	VoltRange, AmpRange float64
}

type analyser struct {
	Options
	name   string
	family string // what its *IDN? reply holds
	setUp  []string
	// signals is true for a model that can hold a reply until it has a new value.
	signals bool

	waits bool // this unit was seen to have the event register for that
	items int  // in each reply since Begin
	pace  source.Pace
}

// WT310Rates are the update intervals that a WT310 can be set to.
func WT310Rates() []time.Duration {
	return []time.Duration{
		100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond, time.Second, 2 * time.Second, 5 * time.Second,
	}
}

// WT310 returns the protocol of a WT310 or WT310E.
func WT310(o Options) (serialport.Protocol, source.Info) {
	rate := fmt.Sprintf(":RATE %dMS", o.Interval.Milliseconds())
	if o.Interval >= time.Second {
		rate = fmt.Sprintf(":RATE %g", o.Interval.Seconds())
	}
	a := &analyser{Options: o, name: "WT310", family: "WT3", signals: true, pace: source.Pace{Period: o.Interval}, setUp: []string{
		":COMM:HEAD OFF", ":NUM:FORM ASC", ":NUM:NORM:ITEM1 U,1", ":NUM:NORM:ITEM2 I,1",
		":NUM:NORM:ITEM3 P,1", ":NUM:NORM:NUMBER 3", rate, ":STAT:FILT1 FALL",
	}}
	accuracy := "±(0.1 % of the reading + 0.1 % of the range)"
	if span := o.VoltRange * o.AmpRange; span > 0 {
		accuracy = fmt.Sprintf("±(0.1 %% of the reading + %.3g W)", span/1000)
	}
	return a, a.info(accuracy)
}

// GPM8213 returns the protocol of a GPM-8213 or GPM-8310.
func GPM8213(o Options) (serialport.Protocol, source.Info) {
	a := &analyser{Options: o, name: "GPM-8213", family: "GPM-8", pace: source.Pace{Period: o.Interval}, setUp: []string{
		":COMM:HEAD 0", ":NUM:NORM:ITEM1 U", ":NUM:NORM:ITEM2 I", ":NUM:NORM:ITEM3 P", ":NUM:NORM:NUMBER 3",
	}}
	return a, a.info("not stated here: it depends on the range, so see the meter's data sheet")
}

func (a *analyser) info(accuracy string) source.Info {
	// Five digits of mains voltage do not stand still for a minute, unless HOLD is on.
	info := source.Info{Period: a.Interval, Averages: a.signals, Accuracy: accuracy, StuckAfter: time.Minute, Settings: map[string]string{}}
	for _, r := range a.ranges() {
		info.Settings[r.key] = fmt.Sprint(r.value)
	}
	if a.AmpRange == 0 {
		info.Notes = []string{"the current range stays as the panel has it; set amp_range, because a meter that changes range gives gaps"}
	}
	return info
}

type fixedRange struct {
	key, command string
	value        float64
}

func (a *analyser) ranges() []fixedRange {
	var fixed []fixedRange
	for _, r := range []fixedRange{{"volt_range", ":INP:VOLT:RANG", a.VoltRange}, {"amp_range", ":INP:CURR:RANG", a.AmpRange}} {
		if r.value > 0 {
			fixed = append(fixed, r)
		}
	}
	return fixed
}

func (*analyser) Farewell() string { return "" }

func ask(ctx context.Context, w *serialport.Wire, timeout time.Duration, commands ...string) (string, error) {
	if err := w.Ask(strings.Join(commands, "\r\n") + "\r\n"); err != nil {
		return "", err
	}
	return w.Line(ctx, timeout, "\n")
}

// identify comes before any setting, so that another instrument is sent none.
func (a *analyser) identify(ctx context.Context, w *serialport.Wire) error {
	identity, err := ask(ctx, w, replyTimeout, "*IDN?")
	if err != nil || strings.Contains(strings.ToUpper(identity), a.family) {
		return err
	}
	if strings.Count(identity, ",") < 3 {
		return source.Gapf(source.Garbage, "the reply to *IDN? was %.60q", identity)
	}
	return source.Gapf(source.Refused,
		"the meter calls itself %.60q, which is no %s, so it was sent no setting; check the driver and the port", identity, a.name)
}

func (a *analyser) Begin(ctx context.Context, w *serialport.Wire) error {
	if err := a.identify(ctx, w); err != nil {
		return err
	}
	a.items = 0
	if err := w.Send(strings.Join(a.setUp, "\r\n") + "\r\n"); err != nil {
		return err
	}
	// Settings get no reply, so they are read back. Not all firmware answers these queries.
	for _, r := range a.ranges() {
		reply, _ := ask(ctx, w, 2*replyTimeout, fmt.Sprintf("%s %g", r.command, r.value), r.command+"?")
		if got, ok := source.Number(reply); ok && math.Abs(got-r.value) > r.value/1000 {
			return source.Gapf(source.Refused, "the meter stays at the range %g; make %s one that it has, and stop its integrator", got, r.key)
		}
	}
	if a.signals {
		_, err := ask(ctx, w, 2*replyTimeout, readEvents)
		a.waits = err == nil
		return nil
	}
	if items, err := ask(ctx, w, 2*replyTimeout, readItems); err == nil && !itemsInPlace(items) {
		return source.Gapf(source.Refused, "the meter lists %.60q and does not take volts, amps and watts as its first items", items)
	}
	return nil
}

// itemsInPlace reports whether a header such as "Urms,Irms,P" or "U-E1,I-E1,P-E1" starts with volts, amps and watts.
func itemsInPlace(header string) bool {
	items := strings.Split(strings.ToUpper(header), ",")
	if len(items) < 3 {
		return false
	}
	power, _, _ := strings.Cut(strings.TrimSpace(items[2]), "-")
	return strings.Contains(items[0], "U") && strings.Contains(items[1], "I") && power == "P"
}

func (a *analyser) Next(ctx context.Context, w *serialport.Wire) (source.Reading, error) {
	if !a.waits {
		if err := a.pace.Wait(ctx); err != nil {
			return source.Empty(), err
		}
		return a.values(ctx, w, replyTimeout, readValues)
	}
	// The meter sets the pace. The pause only keeps one that fails to wait from being flooded.
	if err := source.SleepUntil(ctx, w.Arrived().Add(a.Interval/2)); err != nil {
		return source.Empty(), err
	}
	reading, err := a.values(ctx, w, a.Interval+replyTimeout, ":COMM:WAIT 1", readValues)
	if status := source.Status(err); status == source.NoReply || status == source.Unplugged {
		return reading, err
	}
	// Unless the event is cleared, the next reply may repeat this value.
	if _, err := ask(ctx, w, replyTimeout, readEvents); err != nil {
		return source.Empty(), err
	}
	return reading, err
}

func (a *analyser) Peek(ctx context.Context, w *serialport.Wire) (source.Reading, error) {
	if err := a.identify(ctx, w); err != nil {
		return source.Empty(), err
	}
	if items, err := ask(ctx, w, replyTimeout, readItems); err != nil || !itemsInPlace(items) {
		return source.Empty(), source.Gapf(source.Invalid,
			"the %s answers, but is not yet set to list volts, amps and watts; a run does that", a.name)
	}
	return a.values(ctx, w, replyTimeout, readValues)
}

func (a *analyser) values(ctx context.Context, w *serialport.Wire, timeout time.Duration, commands ...string) (source.Reading, error) {
	reply, err := ask(ctx, w, timeout, commands...)
	if err != nil {
		return source.Empty(), err
	}
	r, err := parse(reply)
	if r.At = w.Arrived(); !source.Answered(err) {
		return r, err
	}
	// Replies do not name their items, so a change in their number is the only sign of new settings.
	items := strings.Count(reply, ",") + 1
	if a.items = cmp.Or(a.items, items); items != a.items {
		return source.Empty(), source.Gapf(source.Refused, "the meter lists %d items where it listed %d, so it is set up again", items, a.items)
	}
	return r, err
}

func parse(reply string) (source.Reading, error) {
	r := source.Empty()
	fields := strings.Split(reply, ",")
	for i, value := range []*float64{&r.Volts, &r.Amps, &r.Watts} {
		ok := i < len(fields)
		if ok {
			*value, ok = source.Number(fields[i])
		}
		if !ok {
			return source.Empty(), source.Gapf(source.Garbage, "the reply %.60q is not volts, amps and watts", reply)
		}
	}
	return source.Settle(r)
}
