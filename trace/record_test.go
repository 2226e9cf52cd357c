package trace

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

var testColumns = []Channel{{Name: "system_power_w", Decimals: 3}, {Name: "temperature_c", Decimals: 1}, {Name: "rss_bytes"}}

func testManifest(stage string) map[string]any {
	var channels []map[string]string
	for _, column := range testColumns {
		channels = append(channels, map[string]string{"kind": "column", "name": column.Name})
	}
	return map[string]any{"format": Format, "stage": stage, "channels": channels}
}

// fataler is what *testing.T and *rapid.T share.
type fataler interface {
	Helper()
	Fatalf(string, ...any)
}

func must(t fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func create(t testing.TB, clock Clock) (*Writer, string) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "runs", "one")
	w, err := Create(dir, WriterOptions{
		Clock: clock, Columns: testColumns, Manifest: testManifest("provisional"),
		Copies: map[string][]byte{"plan.toml": []byte("name = \"kiosk\"\n")},
	})
	must(t, err)
	return w, dir
}

// content is all the rows of a record.
type content struct {
	Requests  []Request
	Events    []Event
	Power     []PowerReading
	Telemetry []Sample
	Log       []string
}

func read(t fataler, dir string) (content, State) {
	t.Helper()
	r, err := Open(dir)
	must(t, err)
	c := content{slices.Collect(r.Requests()), slices.Collect(r.Events()), slices.Collect(r.Power()), nil, slices.Collect(r.Log())}
	for sample := range r.Telemetry() {
		c.Telemetry = append(c.Telemetry, Sample{sample.ElapsedMS, slices.Clone(sample.Values)})
	}
	return c, r.State()
}

// writeSecond adds one row to every file, all stamped with that second.
func (c *content) writeSecond(w *Writer, second int) {
	ms, id := float64(second)*1000, fmt.Sprint("B-", second)
	sample := Sample{ms, []float64{7.125 + float64(second), math.NaN(), 8589934592}}
	reading := PowerReading{ms, "wall", 7.25, math.NaN(), -0.000125, PowerOK}
	event := Event{ElapsedMS: ms, Kind: EventSend, RequestID: id, Labels: map[string]string{"kind": "checkpoint"}}
	request := Request{ID: id, Group: "B", Status: StatusSuccess, DoneMS: ms, GapsMS: []float64{51.5}, Answer: "<温度>\n"}
	w.Telemetry(ms, sample.Values)
	w.Power(reading)
	w.Event(event)
	w.Request(request)
	fmt.Fprintf(w.Log("main"), "slot %d\r\n", second)
	c.Telemetry, c.Power = append(c.Telemetry, sample), append(c.Power, reading)
	c.Events, c.Requests = append(c.Events, event), append(c.Requests, request)
	c.Log = append(c.Log, fmt.Sprintf("[%.0f main] slot %d", ms, second))
}

// sealedRun has a frame in each file for each of so many seconds.
func sealedRun(t testing.TB, seconds int) (string, content) {
	t.Helper()
	w, dir := create(t, Clock{})
	must(t, w.Freeze(testManifest("frozen")))
	var c content
	for second := 1; second <= seconds; second++ {
		c.writeSecond(w, second)
		must(t, w.Flush())
	}
	must(t, w.Close("done", ""))
	c.Events = append(c.Events, Event{ElapsedMS: float64(seconds) * 1000, Kind: EventRunEnd, Reason: "done"})
	return dir, c
}

func diff(want, got any) string {
	return cmp.Diff(want, got, cmpopts.EquateNaNs(), cmpopts.EquateEmpty())
}

func TestEveryRowComesBack(t *testing.T) {
	dir, want := sealedRun(t, 3)
	got, state := read(t, dir)
	if d := diff(want, got); d != "" {
		t.Error(d)
	}
	if d := diff(State{Sealed: true, HasSeal: true, UpToMS: 3000}, state); d != "" {
		t.Error(d)
	}
	entries, err := os.ReadDir(dir)
	must(t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	const files = "SHA256SUMS engine.log.zst events.jsonl.zst manifest.json plan.toml power.csv.zst requests.jsonl.zst telemetry.csv.zst"
	if got := strings.Join(names, " "); got != files {
		t.Errorf("the folder holds %s", got)
	}
}

func TestOneColumnIsReadAlone(t *testing.T) {
	dir, want := sealedRun(t, 3)
	r, err := Open(dir)
	must(t, err)
	for column := range len(testColumns) + 1 {
		var got, cells []float64
		for elapsedMS, v := range r.TelemetryColumn(column) {
			got = append(got, elapsedMS, v)
		}
		for _, sample := range want.Telemetry {
			if column < len(sample.Values) {
				cells = append(cells, sample.ElapsedMS, sample.Values[column])
			}
		}
		if d := diff(cells, got); d != "" || !r.State().Sealed {
			t.Errorf("column %d: %s %+v", column, d, r.State())
		}
	}
}

func TestFolderOpensAtEveryStage(t *testing.T) {
	w, dir := create(t, Clock{})
	check := func(stage string, want State, rows content) {
		t.Helper()
		r, err := Open(dir)
		must(t, err)
		var manifest struct{ Stage string }
		must(t, r.Manifest(&manifest))
		got, state := read(t, dir)
		if d := diff(want, state) + diff(rows, got) + diff(stage, manifest.Stage); d != "" {
			t.Error(d)
		}
	}
	check("provisional", State{Provisional: true}, content{})
	must(t, w.Freeze(testManifest("frozen")))
	if w.Freeze(testManifest("again")) == nil {
		t.Error("the manifest was rewritten")
	}
	var c content
	c.writeSecond(w, 1)
	check("frozen", State{}, content{})
	must(t, w.Flush())
	check("frozen", State{UpToMS: 1000}, c)
	must(t, w.Close("stopped", ""))
}

func skipSync(*os.File) error { return nil }
