package trace

import (
	"fmt"
	"slices"
)

// State says how much of a run a folder holds.
type State struct {
	// Sealed is true when the folder has its seal and every file matches it.
	Sealed bool `json:"sealed"`
	// HasSeal is true when the run ended in order, even if this copy is not whole.
	HasSeal bool `json:"has_seal"`
	// Provisional is true when the record ends before the manifest was frozen.
	Provisional bool `json:"provisional"`
	// UpToMS is the time up to which the record is read: its end, or else the
	// last checkpoint that its files satisfy. A file that is gone from a sealed folder does not count.
	UpToMS float64 `json:"up_to_ms"`
	Faults []Fault `json:"faults"`
}

// Damaged reports whether something that had been written was changed or lost
// in place. Copying again cannot mend that, unless the copy did it.
func (s State) Damaged() bool {
	return slices.ContainsFunc(s.Faults, func(f Fault) bool { return f.Kind == FaultDamaged })
}

// FaultKind tells the normal marks of a live or crashed run from real harm.
type FaultKind string

// What can be wrong with a file.
const (
	// FaultTornTail is an unfinished write after the last checkpoint. It costs
	// nothing before [State.UpToMS].
	FaultTornTail FaultKind = "torn_tail"
	// FaultMissing is a file that is absent or shorter than the record says: an
	// incomplete copy.
	FaultMissing FaultKind = "missing"
	// FaultDamaged is a frame that fails its checksum, or a file that differs
	// from the seal. Rows before [State.UpToMS] may be lost.
	FaultDamaged FaultKind = "damaged"
)

// Fault is one thing wrong with one file.
type Fault struct {
	File string    `json:"file"`
	Kind FaultKind `json:"kind"`
	// Offset and Bytes place it in the file, where that is known.
	Offset int64  `json:"offset"`
	Bytes  int64  `json:"bytes"`
	Detail string `json:"detail"` // goes on from the file's name
}

func (f Fault) String() string { return fmt.Sprintf("%s %s", f.File, f.Detail) }

// State returns what is known of the folder. Ask after reading the rows: a
// line that is not a row, or a read that fails, is only found then.
func (r *Record) State() State {
	r.mu.Lock()
	defer r.mu.Unlock()
	state := r.state
	state.Faults = append([]Fault{}, state.Faults...)
	return state
}

func (r *Record) note(fault Fault) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.state.Faults, fault) {
		r.state.Faults = append(r.state.Faults, fault)
	}
	r.state.Sealed = false
}
