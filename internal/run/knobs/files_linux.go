package knobs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"edgesoak/board"
	"edgesoak/internal/sys/sysfs"
)

var (
	// settleWithin allows for the kernel, which applies a new limit from a work queue.
	settleWithin = 3 * time.Second
	// coolWithin is ample for a board with no load to stop throttling.
	coolWithin = 30 * time.Second
)

// value is the text of a file, which is named from the board's root.
type value struct {
	File string `json:"file"`
	Text string `json:"text"`
}

func numberValue(file string, n int64) value { return value{file, strconv.FormatInt(n, 10) + "\n"} }

func (d *device) path(file string) string { return filepath.Join(d.root, file) }

func (d *device) text(file string) string { return sysfs.Text(d.path(file)) }

// number is 0 for a file that cannot be read.
func (d *device) number(file string) int64 {
	n, _ := sysfs.Int(d.path(file))
	return n
}

func (d *device) glob(pattern string) []string {
	files := sysfs.Glob(d.root, pattern)
	for i, path := range files {
		files[i], _ = filepath.Rel(d.root, path) // it was found under the root
	}
	return files
}

// writeAll goes on after an error, so that a restore puts back all that it can.
func (d *device) writeAll(values []value) error {
	var faults []error
	var written []value
	for _, v := range d.floorsUnderCeilings(values) {
		if err := d.write(v); err != nil {
			faults = append(faults, err)
		} else {
			written = append(written, v)
		}
	}
	return errors.Join(append(faults, settle(func() error { return d.readBack(written) }))...)
}

// floorsUnderCeilings moves a floor ahead of a ceiling that is to go below it.
// Older kernels refuse a floor above the ceiling, even for a moment.
func (d *device) floorsUnderCeilings(values []value) []value {
	values = slices.Clone(values)
	for i, v := range values {
		stem, isCeiling := strings.CutSuffix(v.File, "max_freq")
		floor := slices.IndexFunc(values, func(other value) bool { return other.File == stem+"min_freq" })
		if ceiling, _ := sysfs.ParseInt([]byte(v.Text)); isCeiling && floor > i && ceiling < d.number(values[floor].File) {
			values[i], values[floor] = values[floor], v
		}
	}
	return values
}

func (d *device) write(v value) error {
	// A limit reads as the lowest that anyone asks for, so ours may differ although it looks right.
	if now, err := sysfs.Read(d.path(v.File)); err == nil && string(now) == v.Text && !isLimit(v.File) {
		return nil
	}
	file, err := os.OpenFile(d.path(v.File), os.O_WRONLY|os.O_TRUNC, 0)
	if err == nil {
		_, err = file.WriteString(v.Text)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return fmt.Errorf("set %s: %w", strings.TrimSpace(v.Text), withRootAdvice(err))
	}
	return nil
}

func withRootAdvice(err error) error {
	if errors.Is(err, os.ErrPermission) && os.Geteuid() != 0 {
		return fmt.Errorf("%w: %w", err, ErrNeedsRoot)
	}
	return err
}

func isLimit(file string) bool {
	return strings.HasSuffix(file, "_freq") || strings.HasSuffix(file, "setspeed")
}

func (d *device) readBack(values []value) error {
	var faults []error
	for _, v := range values {
		wanted, found := strings.TrimSpace(v.Text), d.text(v.File)
		n, _ := sysfs.ParseInt([]byte(wanted))
		switch {
		case found == wanted:
		case isLimit(v.File) && d.number(v.File) < n && d.throttling():
			// Heat holds it down for now.
		case d.number(v.File) > n && d.floorMoves(v.File):
			// Busy big cores hold it up for now.
		case v.File == memoryRateFile && (!d.memoryLocked() || near(d.number(v.File), n)):
			// A free clock moves, and a power mode's cap is often a rounded step.
		default:
			faults = append(faults, fmt.Errorf("%s reads %q after %s was written to it; a service may be setting it too",
				d.path(v.File), found, wanted))
		}
	}
	return errors.Join(faults...)
}

func (d *device) floorMoves(file string) bool {
	return slices.ContainsFunc(d.clocks(), func(c clock) bool { return c.floorMoves && c.floorFile == file })
}

// near allows 2 %.
func near(a, b int64) bool { return max(a-b, b-a) <= b/50 }

// settle returns nil as soon as check does, or else its last error.
func settle(check func() error) error {
	deadline := time.Now().Add(settleWithin)
	for {
		if err := check(); err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func (d *device) throttling() bool {
	return slices.ContainsFunc(d.board.Sensors(), func(sensor board.Sensor) bool {
		if sensor.Kind != board.CoolingState {
			return false
		}
		state, _ := sysfs.Int(sensor.Path)
		return state > 0
	})
}

// awaitCool waits for throttling to end. Until then a ceiling reads as heat
// has cut it, and restoring that would cap the board for good.
func (d *device) awaitCool(ctx context.Context, say func(string)) error {
	if !d.throttling() {
		return nil
	}
	say("waiting for the board to stop throttling, before its settings are saved")
	for deadline := time.Now().Add(coolWithin); d.throttling(); {
		if time.Now().After(deadline) {
			return errors.New("the board is throttling, so its clock limits cannot be saved and [board] was not applied; " +
				"stop other work and let it cool")
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(100 * time.Millisecond):
		}
	}
	return nil
}
