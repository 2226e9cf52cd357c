package knobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"edgesoak/board"
	"edgesoak/internal/record/manifest"
)

// ErrNeedsRoot is in the error for settings that are valid, but that this user may not make.
var ErrNeedsRoot = errors.New("setting the board needs root; run this with sudo")

// RebootError is the error for a power mode that takes a reboot, to enter or to leave.
type RebootError struct {
	Mode string
	// Command is what the user can run to get there.
	Command string
}

func (e *RebootError) Error() string {
	return fmt.Sprintf("power mode %s needs a reboot, which edgesoak never does; run '%s', let it reboot, and start again", e.Mode, e.Command)
}

// changing keeps a restore on a signal from crossing one that is under way.
var changing sync.Mutex

// Check says whether the board can take the settings, and changes nothing.
// Its error lists the valid choices. It may be a [*RebootError] or [ErrNeedsRoot].
func Check(sysroot string, want manifest.BoardSettings) error {
	if want == (manifest.BoardSettings{}) {
		return nil
	}
	d := open(sysroot)
	mode, err := d.findMode(want.PowerMode)
	if err != nil {
		return err
	}
	clocks := d.clocks()
	if _, err := d.choose(clocks, want, mode, nil); err != nil {
		return err
	}
	if d.root == "/" && os.Geteuid() != 0 {
		return ErrNeedsRoot
	}
	for _, c := range clocks {
		switch path := d.path(c.ceilingFile); unix.Access(path, unix.W_OK) {
		case unix.EACCES:
			return ErrNeedsRoot
		case unix.EROFS:
			return fmt.Errorf("%s is on a read-only file system, as in a container; set the board from its host", path)
		}
	}
	return nil
}

// Set restores what a dead run left, and then applies the settings. It returns
// them as the board spells them. After an error the board is as it was;
// otherwise the caller must call [Restore].
func Set(ctx context.Context, sysroot string, want manifest.BoardSettings, say func(string)) (manifest.BoardSettings, error) {
	if restored, err := Restore(sysroot, say); err != nil {
		return want, err
	} else if restored {
		say("restored the board's settings, which an earlier run had left changed")
	}
	if err := Check(sysroot, want); err != nil || want == (manifest.BoardSettings{}) {
		return want, err
	}
	changing.Lock()
	defer changing.Unlock()
	d := open(sysroot)
	mode, err := d.findMode(want.PowerMode)
	if err != nil {
		return want, err
	}
	if want.PowerMode != "" {
		want.PowerMode = mode.Name
	}
	if err := d.apply(ctx, want, mode, say); err != nil {
		return want, errors.Join(err, d.undo())
	}
	return want, nil
}

// Restore puts back whatever was changed, by this process or a dead one, and
// reports whether there was anything. After an error it can be tried again.
func Restore(sysroot string, say func(string)) (restored bool, err error) {
	changing.Lock()
	defer changing.Unlock()
	d := open(sysroot)
	if err := d.loadJournal(); err != nil || len(d.journal) == 0 {
		return false, err
	}
	if name, changed := d.modeChangedByHand(); changed {
		say(fmt.Sprintf("someone has set power mode %s since edgesoak changed the board, so it is left as it is", name))
		d.journal = nil
		return false, d.saveJournal()
	}
	return true, d.undo()
}

// Changed reports whether old values are waiting to be restored.
func Changed(sysroot string) bool {
	_, err := os.Stat(open(sysroot).path(journalFile))
	return err == nil
}

// device is a board, with the changes that have been made to it.
type device struct {
	root    string
	board   *board.Board
	journal []step
}

func open(sysroot string) *device {
	b := board.Detect(sysroot)
	return &device{root: b.Root(), board: b}
}

func (d *device) apply(ctx context.Context, want manifest.BoardSettings, mode powerMode, say func(string)) error {
	onlyGovernor := want == manifest.BoardSettings{CPUGovernor: want.CPUGovernor}
	if !onlyGovernor {
		if err := d.awaitCool(ctx, say); err != nil {
			return err
		}
	}
	wasPinned := map[string]bool{}
	for _, c := range d.clocks() {
		wasPinned[c.name] = c.pinned
	}
	memoryWasLocked := d.memoryLocked()
	// The status file can name a mode that is not in force, so the ceilings decide too.
	if want.PowerMode != "" && d.verifyMode(mode) != nil {
		if err := d.switchMode(ctx, mode); err != nil {
			return err
		}
	}
	// The mode has brought cores up or down, and set limits of its own.
	clocks := d.clocks()
	targets, err := d.choose(clocks, want, mode, wasPinned)
	if err != nil {
		return err
	}
	var writes []value
	for i, c := range clocks {
		writes = append(writes, c.writesFor(targets[i])...)
	}
	if want.PinClocks != nil {
		writes = append(writes, d.sleepWrites(*want.PinClocks, wasPinned["gpu"])...)
	}
	if want.PinClocks != nil || memoryWasLocked {
		writes = append(writes, d.memoryWrites(*cmp.Or(want.PinClocks, &memoryWasLocked))...)
	}
	return d.change(writes)
}
