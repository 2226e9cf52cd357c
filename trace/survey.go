package trace

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
)

// survey decides which bytes of each file are read, and notes what is wrong.
func (r *Record) survey() error {
	sealed, err := r.checkSeal()
	if err != nil {
		return err
	}
	r.state.Sealed = r.state.HasSeal && len(r.state.Faults) == 0 &&
		!slices.ContainsFunc(sealed, func(f sealedFile) bool { return !f.matches })
	if r.state.Sealed {
		r.surveySealed(sealed)
	} else if err := r.surveyUnsealed(sealed); err != nil {
		return err
	}
	r.readColumns()
	return nil
}

// surveySealed has no frame to check: the seal vouches for every byte.
func (r *Record) surveySealed(sealed []sealedFile) {
	for _, file := range sealed {
		if s := slices.Index(streamFiles[:], file.name); s >= 0 {
			r.spans[s] = []span{{0, file.size}}
		}
	}
	var last []byte
	// An error here comes up again, and is noted, when the rows are read.
	_ = r.readLines(EventsFile, r.spans[eventStream], func(line []byte) bool {
		last = append(last[:0], line...)
		return true
	})
	var end Event
	if json.Unmarshal(last, &end) != nil || end.Kind != EventRunEnd {
		r.note(Fault{File: EventsFile, Kind: FaultDamaged, Detail: "is sealed but does not end with run_end"})
	}
	r.state.UpToMS = end.ElapsedMS
}

func (r *Record) surveyUnsealed(sealed []sealedFile) error {
	// The events are scanned first: in a live folder, all that they vouch for is then there.
	var layouts [streamCount]layout
	for s, name := range slices.Backward(streamFiles[:]) {
		var err error
		if layouts[s], err = scanFrames(r.path(name)); errors.Is(err, fs.ErrNotExist) {
			r.note(Fault{File: name, Kind: FaultMissing, Detail: "is missing"})
		} else if err != nil {
			return err
		}
	}
	usable, newest, ended := r.findCheckpoints(layouts)
	r.state.UpToMS = usable.ElapsedMS

	for s, key := range streamKeys {
		l := layouts[s]
		r.spans[s] = clip(l.good, int64(usable.Values[key]))
		vouched := int64(newest.Values[key])
		r.noteGaps(streamFiles[s], l, min(vouched, l.arrived), l.arrived < vouched)
		if l.arrived < vouched && !r.hasFault(streamFiles[s], FaultMissing) {
			r.note(cutShort(streamFiles[s], l.arrived, vouched))
		}
	}
	events := layouts[eventStream]
	r.spans[eventStream] = events.good
	// Only a seal shows that the last bytes of the events were ever synced.
	r.noteGaps(EventsFile, events, events.arrived, events.unfinished || !r.state.HasSeal)

	for _, file := range sealed {
		if !file.matches {
			r.noteMismatch(file, newest, ended)
		}
	}
	return nil
}

// findCheckpoints returns the last checkpoint that the files satisfy, the last
// of all, and whether run_end follows that one.
func (r *Record) findCheckpoints(layouts [streamCount]layout) (usable, newest Event, ended bool) {
	number := 0
	r.eventLines = 0
	// An error here comes up again, and is noted, when the rows are read.
	_ = r.readLines(EventsFile, layouts[eventStream].good, func(line []byte) bool {
		number++
		var event Event
		if (!bytes.Contains(line, []byte(EventCheckpoint)) && !bytes.Contains(line, []byte(EventRunEnd))) || json.Unmarshal(line, &event) != nil {
			return true
		}
		switch event.Kind {
		case EventCheckpoint:
			newest = event
			r.checkManifest(event)
			if r.satisfied(event, layouts) {
				usable, r.eventLines = event, number
			}
		case EventRunEnd:
			ended = true
			if r.eventLines == number-1 {
				r.eventLines = number
			}
		}
		return true
	})
	return usable, newest, ended
}

// checkManifest holds the manifest of a folder with no seal against a checkpoint that has its checksum.
func (r *Record) checkManifest(checkpoint Event) {
	sum, vouched := checkpoint.Values[manifestKey]
	if vouched && !r.state.HasSeal && !r.state.Provisional && sum != manifestSum(r.manifest) {
		r.note(Fault{File: ManifestFile, Kind: FaultDamaged, Detail: "has changed since the run froze it"})
	}
}

// satisfied leaves the log out: no figure comes from it, so its loss costs none.
// Nor does a file that is gone from a sealed folder hold back the others.
func (r *Record) satisfied(checkpoint Event, layouts [streamCount]layout) bool {
	for s, key := range streamKeys[:logStream] {
		gone := r.state.HasSeal && r.hasFault(streamFiles[s], FaultMissing)
		if !gone && checkpoint.Values[key] > float64(layouts[s].arrived) {
			return false
		}
	}
	return true
}

func clip(spans []span, limit int64) (clipped []span) {
	for _, s := range spans {
		if s.from < limit {
			clipped = append(clipped, span{s.from, min(s.to, limit)})
		}
	}
	return clipped
}

// noteGaps names what lies between and after a file's good frames. Bytes below
// synced had reached the disk, so they are damaged; but when the file is known
// to be cut, its last frame is merely torn.
func (r *Record) noteGaps(name string, l layout, synced int64, cut bool) {
	from := int64(0)
	for _, next := range append(slices.Clone(l.good), span{l.size, l.size}) {
		if length := next.from - from; length > 0 {
			fault := Fault{File: name, Kind: FaultDamaged, Offset: from, Bytes: length}
			fault.Detail = fmt.Sprintf("is damaged at byte %d: %d bytes cannot be read", from, length)
			if from >= synced || (cut && next.from == l.size) {
				fault.Kind = FaultTornTail
				fault.Detail = fmt.Sprintf("ends in an unfinished write: %d bytes from byte %d", length, from)
			}
			r.note(fault)
		}
		from = next.to
	}
}

// noteMismatch says why a file differs from the seal, unless its frames already did.
func (r *Record) noteMismatch(file sealedFile, last Event, ended bool) {
	if r.hasFault(file.name, FaultMissing) || r.hasFault(file.name, FaultDamaged) {
		return
	}
	length, known := last.Values[fileKeyPrefix+file.name]
	switch {
	case file.absent:
		r.note(Fault{File: file.name, Kind: FaultMissing, Detail: "is missing"})
	case known && file.size < int64(length):
		r.note(cutShort(file.name, file.size, int64(length)))
	case !ended && (file.size == 0 || slices.Contains(streamFiles[:], file.name)):
		// Its frames are sound, and the checkpoint with its full length has not arrived.
		r.note(Fault{File: file.name, Kind: FaultMissing, Offset: file.size, Detail: "ends before the run does"})
	default:
		r.note(Fault{File: file.name, Kind: FaultDamaged, Detail: "differs from the seal"})
	}
}

func cutShort(name string, has, wants int64) Fault {
	return Fault{File: name, Kind: FaultMissing, Offset: has, Bytes: wants - has,
		Detail: fmt.Sprintf("is cut short: it has %d of %d bytes", has, wants)}
}

func (r *Record) hasFault(name string, kind FaultKind) bool {
	return slices.ContainsFunc(r.state.Faults, func(f Fault) bool { return f.File == name && f.Kind == kind })
}
