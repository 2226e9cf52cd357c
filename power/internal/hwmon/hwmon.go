// Package hwmon reads monitors that a kernel driver owns, through their hwmon or
// iio files. It writes to none: some of them set the board's protection limits.
package hwmon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"edgesoak/board"
	"edgesoak/internal/sys/sysfs"
	"edgesoak/power/internal/source"
)

// Options say which rails to add up.
type Options struct {
	Board *board.Board
	// Path and Device narrow the choice to one monitor; either may be "".
	Path, Device string
	// Labels name the rails; with none it is the module's total, or the monitor's only rail.
	Labels    []string
	ShuntOhms float64 // 0 trusts the kernel's
	Interval  time.Duration
}

// Sum is the power of some rails.
type Sum struct {
	Options
	rails []*rail // nil after a fault, until they are found again
	pace  source.Pace
	tried time.Time
}

type rail struct {
	board.Rail
	volts, amps, power, shunt *sysfs.File
	scale                     float64 // corrects for a shunt that the kernel has wrong
	facts
}

// Open finds the rails and opens their files.
func Open(o Options) (*Sum, source.Info, error) {
	s := &Sum{Options: o}
	if err := s.open(); err != nil {
		return nil, source.Info{}, err
	}
	info := source.Info{Period: o.Interval, Settings: map[string]string{}}
	var chosen []board.Rail
	var names []string
	for _, r := range s.rails {
		chosen, names = append(chosen, r.Rail), append(names, cmp.Or(r.Label, r.Chip))
		// A monitor that is slower than the interval sets the pace, and each value is then a mean.
		if r.update >= info.Period {
			info.Period, info.Averages = r.update, true
		}
	}
	first := s.rails[0]
	// A filter's output moves all the time, so it is read at the interval.
	if !slices.ContainsFunc(s.rails, func(r *rail) bool { return !r.filters || r.update != first.update }) {
		info.Period, info.Averages, info.Filter = o.Interval, false, first.update
	}
	info.Accuracy, info.Partial = cmp.Or(first.accuracy, "not stated"), board.TotalRails(chosen) == nil
	info.Settings["rails"] = strings.Join(names, " + ")
	if added := first.Label == "" || o.ShuntOhms > 0; added && first.kernelOhms > 0 {
		if o.ShuntOhms > 0 || first.Microohms != "" {
			info.Settings["shunt_ohms"] = fmt.Sprint(cmp.Or(o.ShuntOhms, first.kernelOhms))
		}
		info.FullScaleAmps = first.fullScaleVolts / first.kernelOhms * first.scale
		if o.ShuntOhms == 0 && math.Round(first.kernelOhms*1e6) == defaultMicroohms {
			info.Notes = []string{
				"the kernel assumes its default shunt of 0.01 Ω; set shunt_ohms to the real one, since an R100 would read 10 times too high",
			}
		}
	}
	s.pace.Period = info.Period
	return s, info, nil
}

func (s *Sum) open() error {
	s.tried = time.Now()
	chosen, err := choose(s.Options)
	if err != nil {
		return err
	}
	for _, found := range chosen {
		r := &rail{Rail: found, scale: 1, facts: factsOf(found)}
		s.rails = append(s.rails, r)
		if err := r.open(s.ShuntOhms, len(chosen)); err != nil {
			s.Close()
			return err
		}
	}
	return nil
}

func (r *rail) open(shuntOhms float64, among int) error {
	if shuntOhms > 0 {
		if r.kernelOhms <= 0 || among > 1 {
			return errors.New("shunt_ohms applies only to a single rail for which the shunt that the kernel assumes is known; leave it out")
		}
		r.scale = r.kernelOhms / shuntOhms
	}
	for _, f := range []struct {
		name string
		file **sysfs.File
	}{{r.Millivolts, &r.volts}, {r.Milliamps, &r.amps}, {r.Power, &r.power}, {r.ShuntMillivolts, &r.shunt}} {
		if f.name == "" {
			continue
		}
		var err error
		path := filepath.Join(r.Dir, f.name)
		if *f.file, err = sysfs.Open(path); errors.Is(err, fs.ErrPermission) {
			return fmt.Errorf("only root can read %s; run with sudo", path)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// Next reads every rail of the sum. One that fails makes a gap of them all.
func (s *Sum) Next(ctx context.Context) (source.Reading, error) {
	if err := s.pace.Wait(ctx); err != nil {
		return source.Empty(), err
	}
	if s.rails == nil {
		// A driver that is bound again has its files in a new folder.
		if err := source.SleepUntil(ctx, s.tried.Add(time.Second)); err != nil {
			return source.Empty(), err
		}
		if err := s.open(); err != nil {
			return source.Empty(), &source.Gap{Status: source.Unplugged, Cause: err}
		}
	}
	sum, err := s.read()
	if source.Status(err) == source.Unplugged {
		s.Close()
	}
	return sum, err
}

func (s *Sum) read() (source.Reading, error) {
	sum := source.Empty()
	sum.Watts = 0
	var clipped error
	for _, r := range s.rails {
		one, err := r.read()
		if source.Status(err) == source.Clipped {
			clipped = err
		} else if err != nil {
			return source.Empty(), err
		}
		if sum.Watts += one.Watts; len(s.rails) == 1 {
			sum.Volts, sum.Amps = one.Volts, one.Amps
		}
	}
	return sum, clipped
}

func (r *rail) read() (source.Reading, error) {
	var fault error
	value := func(file **sysfs.File, name string, perUnit float64) float64 {
		if *file == nil || fault != nil {
			return math.NaN()
		}
		// The kernel's files stay; those of a stand-in tree can be replaced or deleted.
		if sysfs.Ordinary(r.Dir) && (*file).Unlinked() {
			(*file).Close()
			if *file, fault = sysfs.Open(filepath.Join(r.Dir, name)); fault != nil {
				fault = &source.Gap{Status: source.Unplugged, Cause: fault}
				return math.NaN()
			}
		}
		n, err := (*file).Int()
		if err != nil {
			fault = source.Gapf(statusOf(err), "read %s: %w", filepath.Join(r.Dir, name), err)
		}
		return float64(n) / perUnit
	}
	one := source.Empty()
	one.Volts, one.Amps = value(&r.volts, r.Millivolts, 1e3), value(&r.amps, r.Milliamps, 1e3)
	one.Watts = one.Volts * one.Amps
	if r.power != nil {
		// The power register has no sign.
		if one.Watts = value(&r.power, r.Power, r.PowerScale); one.Amps < 0 {
			one.Watts = -math.Abs(one.Watts)
		}
	}
	shuntVolts := one.Amps * r.kernelOhms
	fullScale := r.fullScaleVolts
	if r.shunt != nil && fullScale > 0 {
		shuntVolts = math.Abs(value(&r.shunt, r.ShuntMillivolts, 1e3)) + r.shuntShortfall
	}
	one.Watts, one.Amps = one.Watts*r.scale, one.Amps*r.scale
	if fault == nil && fullScale > 0 && math.Abs(shuntVolts) >= fullScale*0.999 {
		fault = source.Gapf(source.Clipped, "the current is at or over the %.3g A that the shunt can show; fit a smaller shunt",
			math.Abs(one.Amps))
	}
	return one, fault
}

func statusOf(err error) string {
	switch {
	case errors.Is(err, sysfs.ErrNotNumber):
		return source.Garbage
	case errors.Is(err, syscall.ENODEV):
		return source.Unplugged
	}
	return source.NoReply
}

// Close closes the rails' files.
func (s *Sum) Close() error {
	for _, r := range s.rails {
		for _, file := range []*sysfs.File{r.volts, r.amps, r.power, r.shunt} {
			if file != nil {
				file.Close()
			}
		}
	}
	s.rails = nil
	return nil
}
