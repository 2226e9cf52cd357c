package knobs

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"edgesoak/internal/sys/fileio"
	"edgesoak/internal/sys/sysfs"
)

// journalFile holds the steps that are still to be undone, the oldest first.
const journalFile = "var/lib/edgesoak/board.json"

// writable are the names of the only files that are ever written.
var writable = []string{
	"scaling_governor", "scaling_min_freq", "scaling_max_freq", "scaling_setspeed", "governor", "min_freq", "max_freq", "set_freq",
	"online", "disable", "railgate_enable", "control", "mrq_rate_locked", "bwmgr_halt", "rate",
}

// step is what undoes one change: going back to a power mode, if there is
// one, and then writing the old values.
type step struct {
	Mode *modeSwitch `json:"power_mode,omitempty"`
	Old  []value     `json:"old"`
}

type modeSwitch struct {
	From int `json:"from"`
	To   int `json:"to"`
}

// change saves what the files hold, and then writes them.
func (d *device) change(writes []value) error {
	if len(writes) == 0 {
		return nil
	}
	var files []string
	for _, v := range writes {
		files = append(files, v.File)
	}
	if err := d.remember(nil, files); err != nil {
		return err
	}
	return d.writeAll(writes)
}

// remember is on the disk when it returns.
func (d *device) remember(mode *modeSwitch, files []string) error {
	setFloors := map[string]value{}
	for _, c := range d.clocks() {
		if c.floorMoves {
			setFloors[c.floorFile] = numberValue(c.floorFile, c.floor)
		}
		// The speed is lost with its governor, so it is written again after it.
		if c.governor == userspace && slices.Contains(files, c.governorFile) && d.number(c.speedFile) > 0 {
			files = append(files, c.speedFile)
		}
	}
	undo := step{Mode: mode}
	for _, file := range files {
		text, err := sysfs.Read(d.path(file))
		if err != nil {
			return fmt.Errorf("save the board's settings: %w", withRootAdvice(err))
		}
		undo.Old = append(undo.Old, cmp.Or(setFloors[file], value{file, string(text)}))
	}
	d.journal = append(d.journal, undo)
	if err := d.saveJournal(); err != nil {
		d.journal = d.journal[:len(d.journal)-1]
		return fmt.Errorf("the board is not changed unless its settings can be saved first: %w", err)
	}
	return nil
}

// undo drops each step from the disk once it is undone, so it can be cut off anywhere.
func (d *device) undo() error {
	var faults []error
	for i, step := range slices.Backward(d.journal) {
		if step.Mode != nil {
			if err := d.returnToMode(step.Mode.From); err != nil {
				// The values before it belong to the old mode.
				faults = append(faults, err)
				break
			}
		} else {
			step.Old = slices.DeleteFunc(slices.Clone(step.Old), d.offline)
		}
		err := d.writeAll(step.Old)
		if err == nil && len(faults) == 0 {
			d.journal = d.journal[:i]
			err = d.saveJournal()
		}
		if err != nil {
			faults = append(faults, err)
		}
	}
	if len(faults) == 0 {
		return nil
	}
	return fmt.Errorf("the board's settings could not be restored: %w\nTry 'sudo edgesoak resume'. "+
		"To keep the board as it is now, delete %s, which has the old values",
		errors.Join(faults...), d.path(journalFile))
}

// offline reports a file of a cluster with no core online.
func (d *device) offline(v value) bool {
	_, err := sysfs.Read(d.path(v.File))
	return errors.Is(err, syscall.EBUSY)
}

func (d *device) saveJournal() error {
	path := d.path(journalFile)
	dir := filepath.Dir(path)
	if len(d.journal) == 0 {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return withRootAdvice(err)
		}
		fileio.SyncDir(dir)
		_ = os.Remove(dir) // unless something else is kept there
		return nil
	}
	text, err := json.MarshalIndent(d.journal, "", "  ")
	if err == nil {
		err = os.MkdirAll(dir, 0o755)
	}
	if err == nil {
		err = fileio.Write(path, append(text, '\n'))
	}
	fileio.SyncDir(filepath.Dir(dir))
	return withRootAdvice(err)
}

func (d *device) loadJournal() error {
	path := d.path(journalFile)
	for _, halfWritten := range sysfs.Glob(filepath.Dir(path), "."+filepath.Base(path)+".*.tmp") {
		_ = os.Remove(halfWritten) // it does no harm
	}
	text, err := sysfs.Read(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("look for board settings to restore: %w", withRootAdvice(err))
	}
	if d.journal, err = parseJournal(text); err != nil {
		return fmt.Errorf("%s holds the board's old settings, but is damaged (%w); check the power mode and clocks by hand, and delete it",
			path, err)
	}
	return nil
}

func parseJournal(text []byte) (journal []step, err error) {
	if err := json.Unmarshal(text, &journal); err != nil {
		return nil, err
	}
	for _, step := range journal {
		for _, v := range step.Old {
			if !strings.HasPrefix(filepath.Clean(v.File), "sys/") || !slices.Contains(writable, filepath.Base(v.File)) {
				return nil, fmt.Errorf("edgesoak never sets %q", v.File)
			}
		}
	}
	return journal, nil
}
