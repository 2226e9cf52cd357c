package trace

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// withDisk puts a disk of the test's making under a writer.
func withDisk(t *testing.T, w *Writer, sync func(*os.File) error) {
	t.Helper()
	must(t, w.ask(func() error { w.store.sync = sync; return nil }))
}

func TestRowsReachTheDiskWithinTheFlushInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, dir := create(t, NewClock())
		var synced []string
		withDisk(t, w, func(file *os.File) error { synced = append(synced, filepath.Base(file.Name())); return nil })
		w.Telemetry(0, []float64{1, 2, 3})
		time.Sleep(defaultFlush)
		synctest.Wait()
		if got, state := read(t, dir); len(got.Telemetry) != 1 || state.UpToMS != 2000 {
			t.Errorf("%d rows, %+v", len(got.Telemetry), state)
		}
		if want := []string{TelemetryFile, EventsFile}; !slices.Equal(synced, want) {
			t.Errorf("synced %v, want only the file that grew and then the checkpoint", synced)
		}
		must(t, w.Close("done", ""))
	})
}

func TestFailedStartKeepsItsManifestAndLog(t *testing.T) {
	w, dir := create(t, Clock{})
	fmt.Fprint(w.Log("main"), "cannot load \xff")
	must(t, w.Close("setup_failed", "no model"))
	got, state := read(t, dir)
	want := content{
		Events: []Event{{Kind: EventRunEnd, Reason: "setup_failed", Message: "no model"}}, Log: []string{"[0 main] cannot load \uFFFD"},
	}
	if d := diff(want, got) + diff(State{Sealed: true, HasSeal: true}, state); d != "" {
		t.Error(d)
	}
	if _, err := Create(dir, WriterOptions{}); !errors.Is(err, fs.ErrExist) {
		t.Errorf("a second Create gave %v", err)
	}
	if w.Close("done", "") == nil || w.Flush() == nil {
		t.Error("a closed writer claims to write")
	}
}

func TestCopyCannotTakeTheRecordsNames(t *testing.T) {
	for _, name := range []string{ManifestFile, EventsFile, "../plan.toml", "a\nb"} {
		parent := t.TempDir()
		_, err := Create(filepath.Join(parent, "run"), WriterOptions{Copies: map[string][]byte{name: nil}})
		if left, _ := os.ReadDir(parent); err == nil || len(left) > 0 {
			t.Errorf("a copy named %q: %v, leaving %v", name, err, left)
		}
	}
}

func TestFullDiskIsToldAndLosesNothingOnceThereIsRoom(t *testing.T) {
	w, dir := create(t, Clock{})
	var c content
	withDisk(t, w, func(file *os.File) error {
		if filepath.Base(file.Name()) == PowerFile {
			return syscall.ENOSPC
		}
		return nil
	})
	for second := 1; second <= 2; second++ {
		c.writeSecond(w, second)
		if err := w.Flush(); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("Flush = %v", err)
		}
	}
	if err := <-w.Failed(); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("Failed gave %v", err)
	}
	if got, state := read(t, dir); len(got.Requests) > 0 || state.UpToMS > 0 || state.Damaged() {
		t.Errorf("rows without a checkpoint are read: %+v", state)
	}
	withDisk(t, w, syncData)
	must(t, w.Close("disk", ""))
	c.Events = append(c.Events, Event{ElapsedMS: 2000, Kind: EventRunEnd, Reason: "disk"})
	if got, state := read(t, dir); diff(c, got) != "" || !state.Sealed {
		t.Error(state, diff(c, got))
	}
}

func TestStalledDiskHoldsUpNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clock := NewClock()
		w, dir := create(t, clock)
		answer := make(chan struct{})
		withDisk(t, w, func(*os.File) error { <-answer; return nil })
		if err := <-w.Failed(); !errors.Is(err, errStalled) || clock.Now() != Millis(defaultFlush+stallAfter) {
			t.Errorf("Failed gave %v at %v ms", err, clock.Now())
		}
		const sent = 300
		for i := range sent {
			w.Request(Request{ID: fmt.Sprint(i), Status: StatusSuccess, DoneMS: clock.Now(), Answer: strings.Repeat("x", 64<<10)})
			time.Sleep(time.Millisecond)
		}
		if err := w.Close("done", ""); !errors.Is(err, errStalled) {
			t.Errorf("Close = %v", err)
		}

		close(answer)
		<-w.finished
		got, state := read(t, dir)
		last, end := got.Requests[len(got.Requests)-1], got.Events[len(got.Events)-1]
		if len(got.Requests) > maxWaitingBytes/(64<<10)+1 || last.ID != fmt.Sprint(len(got.Requests)-1) {
			t.Errorf("kept %d requests, the last %s: want a bounded start with no hole", len(got.Requests), last.ID)
		}
		if end.Reason != "disk" || end.ElapsedMS != last.DoneMS || !state.Sealed {
			t.Errorf("the record ends with %+v, its rows at %v", end, last.DoneMS)
		}
	})
}

func TestLogFloodKeepsItsStartAndItsLastWords(t *testing.T) {
	w, dir := create(t, Clock{})
	log := w.Log("main")
	const lines = 200_000
	for i := range lines {
		fmt.Fprintf(log, "line %d of a server gone wild\n", i)
	}
	fmt.Fprint(log, strings.Repeat("y", maxLogLine+1), "\nout of memory")
	must(t, w.Close("error", ""))
	got, _ := read(t, dir)
	note := slices.IndexFunc(got.Log, func(line string) bool { return strings.Contains(line, "left out") })
	var leftOut int
	_, err := fmt.Sscanf(got.Log[note], "[0 edgesoak] %d", &leftOut)
	must(t, err)
	if size := len(strings.Join(got.Log, "\n")); size > logBurstBytes+4*logTailBytes || len(got.Log)-1+leftOut != lines+3 {
		t.Errorf("kept %d lines in %d bytes, and left out %d", len(got.Log), size, leftOut)
	}
	if !strings.Contains(got.Log[0], "line 0 ") || got.Log[len(got.Log)-1] != "[0 main] out of memory" {
		t.Errorf("the log goes from %q to %q", got.Log[0], got.Log[len(got.Log)-1])
	}
}

func TestReadersOfALiveRunAlwaysSeeAConsistentRecord(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "run")
	clock := NewClock()
	w, err := Create(dir, WriterOptions{Clock: clock, Flush: time.Millisecond, Manifest: testManifest("")})
	must(t, err)
	const clients, each = 4, 200
	var load sync.WaitGroup
	for client := range clients {
		load.Go(func() {
			for i := range each {
				id := fmt.Sprint(client, "-", i)
				w.Event(Event{ElapsedMS: clock.Now(), Kind: EventSend, RequestID: id})
				w.Request(Request{ID: id, Status: StatusSuccess, DoneMS: clock.Now()})
				time.Sleep(100 * time.Microsecond)
			}
		})
	}
	load.Go(func() { must(t, w.Freeze(testManifest(""))) })
	closed := make(chan error, 1)
	go func() { load.Wait(); closed <- w.Close("done", "") }()
	for sealed := false; !sealed; {
		got, state := read(t, dir)
		open := len(slices.DeleteFunc(got.Events, func(e Event) bool { return e.Kind != EventSend })) - len(got.Requests)
		incomplete := slices.ContainsFunc(state.Faults, func(f Fault) bool { return f.Kind != FaultTornTail })
		if sealed = state.Sealed; open < 0 || open > clients || incomplete || (sealed && len(got.Requests) != clients*each) {
			t.Fatalf("%d requests, %d open, %+v", len(got.Requests), open, state)
		}
	}
	must(t, <-closed)
}

func TestRowsThatJSONRefusesAreNotLostSilently(t *testing.T) {
	w, dir := create(t, Clock{})
	w.Event(Event{Kind: EventCooldown, Values: map[string]float64{"waited_ms": 5, "temperature_c": math.NaN()}})
	w.Request(Request{ID: "B-1", DoneMS: math.Inf(1)})
	must(t, w.Close("done", ""))
	got, _ := read(t, dir)
	if d := diff(map[string]float64{"waited_ms": 5}, got.Events[0].Values); d != "" || got.Events[1].Reason != "request_lost" {
		t.Errorf("events: %+v", got.Events)
	}
}

func TestSamplesDoNotAllocate(t *testing.T) {
	w, _ := create(t, Clock{})
	values := []float64{7.5, math.NaN(), 1e9}
	if n := testing.AllocsPerRun(1000, func() {
		w.Telemetry(100, values)
		w.Power(PowerReading{100, "wall", 7.5, 230, 0.03, PowerOK})
	}); n > 0 {
		t.Errorf("%v allocations a sample", n)
	}
	must(t, w.Close("done", ""))
}

func TestClockStepsAndSuspendsBecomeEvents(t *testing.T) {
	before := clockOffsets{asleep: time.Second, wall: time.Hour, known: true}
	for _, c := range []struct {
		after clockOffsets
		want  []Event
	}{
		{clockOffsets{time.Second + time.Millisecond, time.Hour - time.Millisecond, true}, nil},
		{clockOffsets{}, nil},
		{clockOffsets{time.Second, time.Hour - time.Minute, true}, []Event{
			{ElapsedMS: 7, Kind: EventClockStep, Values: map[string]float64{"ms": -60000}},
		}},
		{clockOffsets{4 * time.Second, time.Hour, true}, []Event{{ElapsedMS: 7, Kind: EventSuspend, Values: map[string]float64{"ms": 3000}}}},
	} {
		if d := diff(c.want, c.after.since(before, 7)); d != "" {
			t.Error(d)
		}
	}
}
