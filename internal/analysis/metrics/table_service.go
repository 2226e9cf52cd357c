package metrics

import (
	"fmt"
	"slices"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// The figures that are reckoned for a device in service. The analysis says why one is withheld.
const (
	BatteryHours       = "power.battery_hours"
	BatteryHoursAtDuty = "power.battery_hours_at_duty"
	TemperatureRise    = "temperature_rise_c"
	MaxAmbient         = "max_ambient_c"
)

// RoleRise is no column: the analysis works it out from the hottest zone and the room.
const RoleRise trace.Role = "rise"

// FrameMarks are a background task's reports that it has finished a frame.
const FrameMarks Source = "a background task's frames"

const (
	adviceBattery = "Try a lower power mode or a smaller model, switch off what idles, or fit a larger battery."
	adviceFrames  = "Leave the task a core: give the server fewer threads, or give the task a higher priority."
)

// serviceFigures say how the device will do in service: on its battery, in another room, and beside its other work.
var serviceFigures = []Figure{
	{
		Name: BatteryHours, Unit: Hours, Better: Higher, Label: "battery life", Meaning: "battery life under this load",
		Advice:  adviceBattery,
		Applies: when(meterExists, givenInPlan(manifest.KeyBatteryWh, 99)), Evidence: on(SensorMeter, Work),
	}, {
		Name: BatteryHoursAtDuty, Unit: Hours, Better: Higher, Label: "battery life at duty", Advice: adviceBattery, WholeReply: true,
		Meaning: "battery life, reckoned for the plan's requests an hour",
		Applies: when(meterExists, ownEnergy, staysLoaded,
			givenInPlan(manifest.KeyBatteryWh, 99), givenInPlan(manifest.KeyRequestsPerHour, 30)),
		Evidence: on(SensorMeter, Work, Length),
	}, {
		Name: TemperatureRise, Unit: Celsius, Better: Lower, Label: "rise over ambient",
		Meaning: "hottest zone less the room", Advice: adviceCooling,
		Applies: when(knowsRoom), Evidence: on(SensorTemperature), Channel: RoleRise, Reduce: Level,
	}, {
		Name: MaxAmbient, Unit: Celsius, Better: Higher, Label: "warmest room", Meaning: "warmest room without throttling, reckoned",
		Advice: adviceCooling, Applies: when(knowsRoom), Evidence: on(SensorTrip, Work),
	}, {
		Name: "background.NAME.frames_per_s", Unit: PerSecond, Better: Higher, Label: "frame rate",
		Meaning: "frames that the task finished",
		Advice:  adviceFrames, Applies: when(taskRuns), Evidence: on(FrameMarks),
	}, {
		Name: "background.NAME.max_frame_gap_ms", Unit: Millis, Better: Lower, Label: "longest frame gap",
		Meaning: "longest time without a frame",
		Advice:  adviceFrames, Applies: when(taskRuns), Evidence: on(FrameMarks),
	}, {
		Name: "background.NAME.coverage", Unit: Share, Better: Higher, Label: "coverage",
		Meaning: "share of the window since the task's first frame",
		Advice:  "Give the group more time, so that the task's start counts for less.", Applies: when(taskRuns), Evidence: on(FrameMarks),
	},
}

// givenInPlan holds if [environment] has a usable number under a key.
func givenInPlan(key string, example int) Condition {
	return func(_ Metric, g GroupTraits) string {
		return unless(!slices.Contains(g.NotGiven, key),
			fmt.Sprintf("it needs a plain number under [environment], as in %s = %d", key, example))
	}
}

func knowsRoom(_ Metric, g GroupTraits) string {
	return unless(!slices.Contains(g.NotGiven, manifest.KeyAmbientC) || slices.Contains(g.Probes, manifest.AmbientProbe),
		`it needs the room's temperature: a [[probe]] named "ambient", or ambient_c under [environment]`)
}

func staysLoaded(_ Metric, g GroupTraits) string {
	return unless(!g.Cold, "a cold group's energy holds the launches of its server; name a warm group")
}

func taskRuns(m Metric, g GroupTraits) string {
	if g.Tasks == nil || slices.Contains(g.Tasks, m.name) {
		return ""
	}
	where := "the group"
	if g.Kind == summary.IdleGroup {
		where = "[idle]"
	}
	return fmt.Sprintf("no [[background]] task %[1]q runs then; declare it, and give %[2]s background = [%[1]q]", m.name, where)
}
