package knobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"edgesoak/internal/format/usertext"
	"edgesoak/internal/sys/child"
	"edgesoak/internal/sys/fileio"
	"edgesoak/internal/sys/nvpmodel"
)

const (
	onlineFiles = "sys/devices/system/cpu/cpu[0-9]*/online"
	noCap       = math.MaxInt64
)

// powerMode is a Jetson's mode and the file that it is from. On other boards it is empty.
type powerMode struct {
	nvpmodel.Mode
	conf nvpmodel.Conf
}

// findMode returns the mode of that name if the board can go there and back.
// With no name it returns the one in force.
func (d *device) findMode(name string) (powerMode, error) {
	conf := nvpmodel.Read(d.root)
	id, known := nvpmodel.Current(d.root)
	current, listed := conf.Mode(id)
	switch {
	case name == "" && known:
		return powerMode{current, conf}, nil
	case name == "":
		return powerMode{}, nil
	case len(conf.Modes) == 0:
		return powerMode{}, fmt.Errorf("[board] has power_mode, but %s lists none. Only a Jetson has power modes; elsewhere use cpu_max_mhz",
			d.path(conf.Path))
	}
	var names []string
	for _, mode := range conf.Modes {
		names = append(names, mode.Name)
	}
	// Some modules call it 15W, and others MODE_15W.
	i := slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
	if i < 0 {
		i = slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, "MODE_"+name) })
	}
	if i < 0 {
		return powerMode{}, fmt.Errorf("[board] asks for power_mode = %q, but the choices here are %s", name, strings.Join(names, ", "))
	}
	mode := powerMode{conf.Modes[i], conf}
	if !known || !listed {
		return mode, errors.New("the power mode in force is unknown, so it could not be restored; set one with 'sudo nvpmodel -m ID' first")
	}
	// The GPU's gating can change only until its first use. So even where the
	// switch would work now, the way back would take a reboot.
	for setting, mask := range mode.Values {
		if now, stated := current.Values[setting]; stated && now != mask && strings.HasSuffix(setting.Key, "_PG_MASK") {
			return mode, mode.needsReboot()
		}
	}
	if mode.ID == current.ID {
		return mode, nil
	}
	_, err := d.findProgram()
	return mode, err
}

func (m powerMode) arguments() []string {
	args := []string{"-m", strconv.Itoa(m.ID)}
	if m.conf.Path != nvpmodel.DefaultConf {
		args = append(args, "-f", m.conf.Path)
	}
	return args
}

func (m powerMode) needsReboot() error {
	return &RebootError{m.Name, "sudo nvpmodel " + strings.Join(m.arguments(), " ")}
}

// findProgram never gives a Jetson's own nvpmodel for a sysroot: it would set the real board.
func (d *device) findProgram() (string, error) {
	places := []string{d.path("usr/sbin/nvpmodel"), d.path("usr/bin/nvpmodel")}
	if _, onJetson := nvpmodel.Current("/"); d.root == "/" || !onJetson {
		places = append(places, "nvpmodel")
	}
	for _, place := range places {
		if path, err := exec.LookPath(place); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", fmt.Errorf("changing the power mode needs the program %s, which is missing", places[0])
}

// runProgram gives nvpmodel nothing to read, so its question about a reboot gets no answer.
func (d *device) runProgram(mode powerMode) error {
	program, err := d.findProgram()
	if err != nil {
		return err
	}
	// A stop does not cut it off: that would leave half a mode.
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	result, err := child.Run(ctx, child.Spec{Command: append([]string{program}, mode.arguments()...)}, 1<<14)
	d.syncMode()
	output := strings.TrimSpace(string(result.Stdout) + string(result.Stderr))
	switch {
	case strings.Contains(strings.ToLower(output), "reboot required"):
		return mode.needsReboot()
	case err != nil:
		return fmt.Errorf("set power mode %s: %w: %s", mode.Name, err, usertext.SafeLines(output))
	case strings.Contains(output, "NVPM ERROR"):
		return fmt.Errorf("set power mode %s: %s", mode.Name, usertext.SafeLines(output))
	}
	return nil
}

// syncMode puts nvpmodel's status on the disk, where it decides the mode of the
// next boot. Otherwise a plug pulled just after a run would bring the run's mode back.
func (d *device) syncMode() {
	if status, err := os.Open(d.path(nvpmodel.StatusFile)); err == nil {
		_ = status.Sync() // there is nothing else to try
		status.Close()
		fileio.SyncDir(filepath.Dir(status.Name()))
	}
}

func (d *device) switchMode(ctx context.Context, mode powerMode) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	// A mode undoes what was set by hand, so that is saved too. Cores come first:
	// a cluster's files cannot be written while it is offline.
	files := d.glob(onlineFiles)
	for _, c := range d.clocks() {
		if c.unit != "memory" {
			files = append(files, c.ceilingFile, c.floorFile, c.governorFile)
		}
	}
	if d.text(memoryLockFile) == "1" {
		files = append(files, memoryLockFile, memoryHaltFile, memoryRateFile)
	}
	files = slices.DeleteFunc(files, func(file string) bool { return d.text(file) == "" })
	from, _ := nvpmodel.Current(d.root)
	if err := d.remember(&modeSwitch{From: from, To: mode.ID}, files); err != nil {
		return err
	}
	if err := d.enterMode(mode); err != nil {
		return err
	}
	if err := settle(func() error { return d.verifyMode(mode) }); err != nil {
		return fmt.Errorf("nvpmodel reported no error, but power mode %s is not in force: %w", mode.Name, err)
	}
	return nil
}

// enterMode frees pinned clocks first, since they would stand above the new mode's ceilings.
func (d *device) enterMode(mode powerMode) error {
	writes := d.memoryWrites(false)
	for _, c := range d.clocks() {
		if c.pinned && c.unit != "memory" && c.lowest < c.floor {
			writes = append(writes, numberValue(c.floorFile, c.lowest))
		}
	}
	if err := d.writeAll(writes); err != nil {
		return err
	}
	return d.runProgram(mode)
}

// returnToMode runs nvpmodel whatever the status file says, since a switch may have been cut off.
func (d *device) returnToMode(id int) error {
	conf := nvpmodel.Read(d.root)
	mode, listed := conf.Mode(id)
	if !listed {
		return fmt.Errorf("%s no longer has the power mode with id %d", d.path(conf.Path), id)
	}
	err := d.enterMode(powerMode{mode, conf})
	if now, known := nvpmodel.Current(d.root); known && now == id {
		return nil // also where nvpmodel failed both times; the clocks are written and read back next
	}
	// As text, so that a caller does not take this for a mode that was never tried.
	return fmt.Errorf("the power mode is not back at %s: %v",
		mode.Name, cmp.Or(err, errors.New("nvpmodel changed nothing"))) //nolint:errorlint
}

// modeChangedByHand reports a mode that is neither the old one nor the run's.
func (d *device) modeChangedByHand() (name string, changed bool) {
	ours := d.journal[0].Mode
	id, known := nvpmodel.Current(d.root)
	if ours == nil || !known || id == ours.From || id == ours.To {
		return "", false
	}
	return d.board.PowerMode(), true
}

// verifyMode compares the cores and the ceilings with what the mode's file states.
func (d *device) verifyMode(mode powerMode) error {
	if id, known := nvpmodel.Current(d.root); !known || id != mode.ID {
		return errors.New("the status file names " + d.board.PowerMode())
	}
	for _, file := range d.glob(onlineFiles) {
		core := strings.TrimPrefix(filepath.Base(filepath.Dir(file)), "cpu")
		if wanted, stated := mode.Values[nvpmodel.Setting{Unit: "CPU_ONLINE", Key: "CORE_" + core}]; stated && d.text(file) != wanted {
			return fmt.Errorf("%s reads %q, and the mode has %s", d.path(file), d.text(file), wanted)
		}
	}
	for _, c := range d.clocks() {
		limit, stated := d.ceilingOf(mode, c)
		if !stated || c.topUnknown && limit == noCap {
			continue
		}
		if !c.topUnknown {
			limit = min(limit, c.highest)
		}
		// The kernel rounds a limit to a step, up or down by release.
		below, above := limit, limit
		if i, exact := slices.BinarySearch(c.steps, limit); !exact && i < len(c.steps) {
			below, above = c.steps[max(i-1, 0)], c.steps[i]
		}
		if !near(c.ceiling, limit) && (c.ceiling > above || c.ceiling < below && !d.throttling()) {
			return fmt.Errorf("the ceiling of %s is %s MHz, and the mode has %s", c.name, c.mhz(c.ceiling), c.mhz(limit))
		}
	}
	return nil
}

// ceilingOf returns a mode's limit on a clock. The mode's file says which
// setting goes to which clock. Where it does not, a unit's settings must agree.
func (d *device) ceilingOf(mode powerMode, c clock) (limit int64, stated bool) {
	ceilingFile, _ := os.Stat(d.path(c.ceilingFile))
	var placed, named []int64
	for setting, text := range mode.Values {
		limit, err := strconv.ParseInt(text, 10, 64)
		if setting.Key != "MAX_FREQ" || err != nil {
			continue
		}
		if limit <= 0 {
			limit = noCap
		}
		if slices.ContainsFunc(mode.conf.Files[setting], func(file string) bool {
			other, err := os.Stat(d.path(file))
			return err == nil && os.SameFile(other, ceilingFile)
		}) {
			placed = append(placed, limit)
		}
		if unit, _, _ := strings.Cut(setting.Unit, "_"); strings.EqualFold(unit, c.unit) {
			named = append(named, limit)
		}
	}
	for _, limits := range [][]int64{placed, named} {
		if len(limits) > 0 && slices.Min(limits) == slices.Max(limits) {
			return limits[0], true
		}
	}
	return 0, false
}
