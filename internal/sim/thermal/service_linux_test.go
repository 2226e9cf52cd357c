package thermal

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"edgesoak/internal/analysis"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/sys/sysfs"
	"edgesoak/trace"
)

// These tests hold the reckoned figures against what the board then really does.
// The board is stepped by hand, so an hour takes a moment and no clock plays a part.

const (
	tick      = time.Second
	batteryWh = 12
)

// bench is a board whose load a test sets for each tick.
type bench struct {
	*testing.T
	*Board
	// load is the last one written.
	load float64
}

func newBench(t *testing.T) *bench {
	board, err := New(t.TempDir(), Options{TimeConstant: 3 * time.Minute, AmbientC: 23, BatteryWh: batteryWh})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(board.close)
	return &bench{T: t, Board: board}
}

func (b *bench) must(err error) {
	if err != nil {
		b.Fatal(err)
	}
}

func (b *bench) write(name string, value float64) {
	b.must(os.WriteFile(filepath.Join(b.root, name), fmt.Appendln(nil, value), 0o644))
}

func (b *bench) read(name string) float64 {
	n, err := sysfs.Int(filepath.Join(b.root, name))
	b.must(err)
	return float64(n)
}

// work is a request of some ticks in every period.
type work struct {
	load         float64
	busy, period int
}

func (b *bench) step(w work, ticks int) {
	load := 0.0
	if ticks%w.period < w.busy {
		load = w.load
	}
	if load != b.load {
		b.write(fmt.Sprint("sim/load-", os.Getpid()), load)
	}
	b.load = load
	b.must(b.advance(tick))
}

// measure records a minute of idling and then a group, from the board's files, and returns the group's steady window.
func (b *bench) measure(w work, ticks int, perHour float64) *summary.Group {
	const idleTicks = 60
	periodMS := trace.Millis(tick)
	m := manifest.Manifest{Format: 1, Mode: manifest.ModeRun, TelemetryIntervalMS: periodMS, SystemPowerSource: new("battery")}
	m.Config.Environment = map[string]any{manifest.KeyBatteryWh: batteryWh, manifest.KeyRequestsPerHour: perHour}
	m.Channels.Meters = []trace.Meter{{Name: "battery", Driver: "power_supply", Point: "battery", PeriodMS: periodMS}}
	m.Channels.Columns = []trace.Channel{
		{Name: "temperature_c", Role: trace.RoleTemperature, Decimals: 1},
		{Name: "zone", Role: trace.RoleZone, Decimals: 1, ThrottleC: new(float64(TripC))},
		{Name: "room", Role: trace.RoleProbe, Subject: manifest.AmbientProbe, Decimals: 1},
	}
	m.Test.Groups = []manifest.Group{{
		Name: "G", Role: manifest.RoleSingle, Kind: manifest.KindDecision, Concurrency: 1, DurationMS: float64(ticks) * periodMS,
		Steady: &manifest.SteadyRule{AfterMS: new(float64(ticks) / 2 * periodMS)},
	}}
	dir := filepath.Join(b.TempDir(), "run")
	record, err := trace.Create(dir, trace.WriterOptions{Columns: m.Channels.Columns, Manifest: m})
	b.must(err)
	b.must(record.Freeze(m))
	at := func(ticks int) float64 { return float64(idleTicks+ticks) * periodMS }
	record.Event(trace.Event{Kind: trace.EventIdleStart})
	record.Event(trace.Event{ElapsedMS: at(-1), Kind: trace.EventIdleEnd})
	record.Event(trace.Event{ElapsedMS: at(0), Kind: trace.EventGroupStart, Group: "G"})
	record.Event(trace.Event{ElapsedMS: at(ticks), Kind: trace.EventGroupEnd, Group: "G", Reason: "done"})
	for i := -idleTicks; i <= ticks; i++ {
		if i < 0 {
			b.step(work{period: 1}, 0)
		} else if b.step(w, i); i%w.period == 0 && i < ticks {
			doneMS := at(i + w.busy)
			record.Request(trace.Request{
				ID: fmt.Sprint(i), Group: "G", Status: trace.StatusSuccess, SentMS: at(i), LastContentMS: &doneMS, DoneMS: doneMS,
			})
		}
		ms, chipC := at(i)+periodMS/2, b.read(cpuZone+"temp")/1e3
		volts, amps := b.read(batteryDir+"voltage_now")/1e6, -b.read(batteryDir+"current_now")/1e6
		record.Telemetry(ms, []float64{chipC, chipC, b.read(RoomProbe) / 1e3})
		record.Power(trace.PowerReading{ElapsedMS: ms, Meter: "battery", Watts: volts * amps,
			Volts: volts, Amps: amps, Status: trace.PowerOK})
	}
	b.must(record.Close("done", ""))
	result, err := analysis.Analyze(dir)
	b.must(err)
	return result.Group("G")
}

// runFlat returns the hours for which the battery carried the work.
func (b *bench) runFlat(w work) float64 {
	for i := 0; ; i++ {
		select {
		case lasted := <-b.Flat():
			return lasted.Hours()
		default:
			b.step(w, i)
		}
	}
}

func expectWithin(t *testing.T, what string, reckoned *float64, truth, tolerance float64) {
	t.Helper()
	if reckoned == nil {
		t.Fatalf("%s is null, and was really %.3f", what, truth)
	}
	t.Logf("%s is %.3f, and was really %.3f", what, *reckoned, truth)
	if math.Abs(*reckoned-truth) > tolerance {
		t.Errorf("%s is off by more than %.3f", what, tolerance)
	}
}

func TestTheBatteryLastsAsLongAsAShortRunSays(t *testing.T) {
	t.Parallel()
	busy, quiet := work{load: 0.5, busy: 8, period: 10}, work{load: 0.5, busy: 8, period: 60}
	power := newBench(t).measure(busy, 300, 60).Power
	flat := newBench(t).runFlat(busy)
	expectWithin(t, "battery_hours", power.BatteryHours, flat, 0.01*flat)
	flat = newBench(t).runFlat(quiet)
	expectWithin(t, "battery_hours_at_duty", power.BatteryHoursAtDuty, flat, 0.03*flat)
}

func TestTheBoardThrottlesInTheRoomThatWasReckoned(t *testing.T) {
	t.Parallel()
	load := work{load: 0.4, busy: 8, period: 10}
	b := newBench(t)
	reckoned := b.measure(load, 1500, 60).MaxAmbientC

	// The room warms slowly enough for the enclosure to follow within a fifth of a degree.
	const celsiusPerTick = 0.001
	roomC := 38.0
	b.write(RoomFile, roomC)
	for i := 0; b.read(cooler+"cur_state") == 0; i++ {
		if b.step(load, i); i > 1000 && i%50 == 0 {
			roomC += 50 * celsiusPerTick
			b.write(RoomFile, roomC)
		}
	}
	expectWithin(t, "max_ambient_c", reckoned, roomC, 1)
}

func TestABoardThatIsStillWarmingHasNoWarmestRoom(t *testing.T) {
	t.Parallel()
	// After 900 ticks the enclosure has a fifth of a degree to go, and after 600 a whole one.
	for ticks, settled := range map[int]bool{40: false, 200: false, 600: false, 900: true} {
		if got := newBench(t).measure(work{load: 0.4, busy: 10, period: 10}, ticks, 60).MaxAmbientC; (got != nil) != settled {
			t.Errorf("after %d s, max_ambient_c is given: %v", ticks, got != nil)
		}
	}
}
