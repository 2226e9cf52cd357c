package trace

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const damageSeconds = 2

// specimen is a sealed run that a test may harm and restore.
type specimen struct {
	dir   string
	rows  content
	files map[string][]byte
}

func newSpecimen(t testing.TB) specimen {
	s := specimen{files: map[string][]byte{}}
	s.dir, s.rows = sealedRun(t, damageSeconds)
	for _, name := range append(streamFiles[:], ManifestFile, SealFile, "plan.toml") {
		data, err := os.ReadFile(filepath.Join(s.dir, name))
		must(t, err)
		s.files[name] = data
	}
	return s
}

// put replaces a file, and removes it for nil.
func (s specimen) put(t fataler, name string, data []byte) {
	t.Helper()
	// Truncating a file in place would make ext4 flush it.
	must(t, os.RemoveAll(filepath.Join(s.dir, name)))
	if data != nil {
		must(t, os.WriteFile(filepath.Join(s.dir, name), data, 0o644))
	}
}

// lost returns how many rows of want got lacks, and fails for a row that want lacks.
func lost[T any](t fataler, want, got []T) int {
	t.Helper()
	rest := want
	for _, row := range got {
		i := slices.IndexFunc(rest, func(w T) bool { return sameRow(w, row) })
		if i < 0 {
			t.Fatalf("invented or repeated row %+v", row)
		}
		rest = rest[i+1:]
	}
	return len(want) - len(got)
}

func sameRow(a, b any) bool { return fmt.Sprint(a) == fmt.Sprint(b) }

// check reads the folder, and returns how many rows up to its stated time are lost.
func (s specimen) check(t fataler) (State, int) {
	t.Helper()
	got, state := read(t, s.dir)
	n := int(state.UpToMS / 1000)
	sends := slices.DeleteFunc(slices.Clone(got.Events), func(e Event) bool { return e.Kind == EventRunEnd })
	lost(t, s.rows.Events, got.Events)
	lost(t, s.rows.Log[:n], got.Log)
	return state, lost(t, s.rows.Requests[:n], got.Requests) + lost(t, s.rows.Events[:n], sends) +
		lost(t, s.rows.Power[:n], got.Power) + lost(t, s.rows.Telemetry[:n], got.Telemetry)
}

func (s specimen) manifestLost() bool {
	_, err := Open(s.dir)
	_, ok := errors.AsType[*ManifestError](err)
	return ok
}

func TestCutAtEveryByteIsIncompleteAndLosesNothingItClaims(t *testing.T) {
	t.Parallel()
	s := newSpecimen(t)
	for name, whole := range s.files {
		previous := 0.0
		for length := range len(whole) {
			s.put(t, name, whole[:length])
			if name == ManifestFile && s.manifestLost() {
				continue
			}
			state, missing := s.check(t)
			if state.Sealed || state.Damaged() || len(state.Faults) == 0 || missing > 0 || state.UpToMS < previous {
				t.Fatalf("%s cut to %d bytes: %d rows lost, %+v", name, length, missing, state)
			}
			previous = state.UpToMS
		}
		if name != ManifestFile && previous < (damageSeconds-1)*1000 {
			t.Errorf("%s less one byte is read only to %v ms", name, previous)
		}
		s.put(t, name, whole)
	}
}

func TestChangeAtEveryByteCostsOneFrameAndIsReported(t *testing.T) {
	t.Parallel()
	s := newSpecimen(t)
	for name, whole := range s.files {
		for at := range whole {
			changed := bytes.Clone(whole)
			changed[at] ^= 1 << (at % 8)
			s.put(t, name, changed)
			if _, err := Open(s.dir); name == ManifestFile && err != nil {
				continue
			}
			state, missing := s.check(t)
			// A longer length in the last frame of all looks just like a cut.
			likeCut := name == SealFile || (name == EventsFile && at > bytes.LastIndex(whole, []byte(frameMagic)))
			if state.Sealed || len(state.Faults) == 0 || missing > 1 || state.UpToMS != damageSeconds*1000 || (!state.Damaged() && !likeCut) {
				t.Fatalf("%s changed at byte %d: %d rows lost, %+v", name, at, missing, state)
			}
		}
		s.put(t, name, whole)
	}
}

func TestAnyHarmInventsNoRowAndHidesNoLoss(t *testing.T) {
	t.Parallel()
	s := newSpecimen(t)
	rapid.Check(t, func(t *rapid.T) {
		for _, name := range append(streamFiles[:], SealFile) {
			data := bytes.Clone(s.files[name])
			from := rapid.IntRange(0, len(data)).Draw(t, "from")
			to := rapid.IntRange(from, len(data)).Draw(t, "to")
			switch rapid.IntRange(0, 9).Draw(t, name) {
			case 0:
				data = nil
			case 1:
				data = data[:from]
			case 2:
				clear(data[from:to])
			case 3:
				data = append(data[:from], make([]byte, to)...)
			case 4:
				copy(data[from:], rapid.SliceOf(rapid.Byte()).Draw(t, "noise"))
			}
			s.put(t, name, data)
		}
		gone := func(f Fault) bool { return f.Kind == FaultMissing && f.Detail == "is missing" }
		if state, missing := s.check(t); missing > 0 && !state.Damaged() && !slices.ContainsFunc(state.Faults, gone) {
			t.Fatalf("%d rows are lost without a word: %+v", missing, state)
		}
	})
}

func TestTailsAreToldFromDamage(t *testing.T) {
	s := newSpecimen(t)
	events, telemetry := s.files[EventsFile], s.files[TelemetryFile]
	crashed := events[:bytes.LastIndex(events, []byte(frameMagic))]
	lastFrame := bytes.LastIndex(telemetry, []byte(frameMagic))
	hole := bytes.Clone(telemetry)
	clear(hole[lastFrame-8 : lastFrame])
	for _, c := range []struct {
		name, file string
		data       []byte
		kind       FaultKind
		offset     int
	}{
		{"half a frame", TelemetryFile, slices.Concat(telemetry, telemetry[:20]), FaultTornTail, len(telemetry)},
		{"zeros", TelemetryFile, slices.Concat(telemetry, make([]byte, 300<<10)), FaultTornTail, len(telemetry)},
		{"half an events frame, then zeros", EventsFile, slices.Concat(crashed, events[:20], make([]byte, 4096)), FaultTornTail, len(crashed)},
		{"stale blocks", EventsFile, slices.Concat(crashed, []byte("what the card held before")), FaultTornTail, len(crashed)},
		{"zeros in the middle", TelemetryFile, hole, FaultDamaged, bytes.LastIndex(telemetry[:lastFrame], []byte(frameMagic))},
	} {
		s.put(t, SealFile, nil)
		s.put(t, EventsFile, crashed)
		s.put(t, TelemetryFile, telemetry)
		s.put(t, c.file, c.data)
		state, _ := s.check(t)
		if len(state.Faults) != 1 || state.UpToMS != damageSeconds*1000 {
			t.Fatalf("%s: %+v", c.name, state)
		}
		if f := state.Faults[0]; f.File != c.file || f.Kind != c.kind || f.Offset != int64(c.offset) {
			t.Errorf("%s: got %+v, want %s at %d", c.name, f, c.kind, c.offset)
		}
	}
}

func TestAChangedManifestIsDamageWithoutTheSeal(t *testing.T) {
	s := newSpecimen(t)
	s.put(t, SealFile, nil)
	if _, state := read(t, s.dir); len(state.Faults) > 0 {
		t.Fatalf("before the change: %v", state.Faults)
	}
	s.put(t, ManifestFile, bytes.Replace(s.files[ManifestFile], []byte("rss_bytes"), []byte("pss_bytes"), 1))
	if _, state := read(t, s.dir); !state.Damaged() || state.Faults[0].File != ManifestFile {
		t.Errorf("after it: %v", state.Faults)
	}
}

func TestWhatIsNotARunSaysWhy(t *testing.T) {
	s := newSpecimen(t)
	expect := func(dir, want string) {
		t.Helper()
		if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Open(%s) = %v, want %q", dir, err, want)
		}
	}
	expect(filepath.Join(s.dir, "absent"), "no such file")
	expect(filepath.Join(s.dir, EventsFile), "name the run's folder")
	expect(filepath.Dir(s.dir), "such as "+s.dir)
	expect(t.TempDir(), "not a run folder")
	s.put(t, ManifestFile, []byte(`{"format": 2}`))
	expect(s.dir, "use a newer edgesoak")
	s.put(t, ManifestFile, []byte(`{"format": 1, "na`))
	expect(s.dir, "manifest.json is cut short")
	s.put(t, ManifestFile, nil)
	expect(s.dir, "manifest.json is missing")
}

func FuzzOpen(f *testing.F) {
	s := newSpecimen(f)
	names := append(streamFiles[:], SealFile, ManifestFile)
	for i, name := range names {
		f.Add(uint8(i), s.files[name])
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		name := names[int(which)%len(names)]
		s.put(t, name, data)
		defer s.put(t, name, s.files[name])
		if _, err := Open(s.dir); err != nil && name == ManifestFile {
			return
		}
		if _, state := read(t, s.dir); state.Sealed && name != SealFile && !bytes.Equal(data, s.files[name]) {
			t.Errorf("a changed %s passes for sealed", name)
		}
	})
}
