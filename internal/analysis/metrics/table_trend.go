package metrics

import (
	"cmp"

	"edgesoak/internal/analysis/summary"
)

// The figures of a trend that other code asks for.
const (
	Trend            = "trend"
	MemoryPerHour    = "trend.memory_bytes_per_h"
	MemoryPerRequest = "trend.memory_bytes_per_request"
	AvailablePerHour = "trend.available_bytes_per_h"
	FilesPerHour     = "trend.open_files_per_h"
	HoursToFull      = "trend.hours_to_full"
	HoursAtLeast     = "trend.hours_to_full_at_least"
)

const (
	adviceLeak     = "See the report's trend for the process that grows, and mend its leak or bound its cache."
	adviceSlowDown = "Look in the timeline at the heat, the clocks and the memory when the replies became slower."
)

// trendFigures say what changed with time.
var trendFigures = []Figure{
	{
		Name: MemoryPerHour, Unit: Bytes, Better: Lower, Label: "memory growth", Meaning: "memory that the watched processes gain in an hour",
		Advice: adviceLeak, Applies: when(hasDuration), Evidence: on(Work, SensorHeld),
	}, {
		Name: MemoryPerRequest, Unit: Bytes, Better: Lower, Label: "growth per request",
		Meaning: "memory that the watched processes keep of each request",
		Advice:  adviceLeak, Applies: when(hasDuration), Evidence: on(Work, SensorHeld),
	}, {
		Name: AvailablePerHour, Unit: Bytes, Better: Higher, Label: "change in available memory",
		Meaning: "change in the system's available memory in an hour",
		Advice:  adviceLeak, Applies: when(hasDuration), Evidence: on(Work, SensorMemory),
	}, {
		Name: FilesPerHour, Better: Lower, Label: "growth of open files", Meaning: "open files that the watched processes gain in an hour",
		Advice: adviceFiles, Applies: when(hasDuration), Evidence: on(Work, SensorFiles),
	}, {
		Name: HoursToFull, Unit: Hours, Better: Higher, Label: "hours to full", Meaning: "time until memory or open files run out, reckoned",
		Advice: adviceLeak, Applies: when(hasDuration), Evidence: on(Work, SensorHeld, SensorMemory),
	}, {
		Name: HoursAtLeast, Unit: Hours, Better: Higher, Label: "least hours to full",
		Meaning: "time until memory or open files run out under the fastest growth that the run cannot rule out, reckoned",
		Advice:  adviceLeak, Applies: when(hasDuration), Evidence: on(Work, SensorHeld, SensorMemory),
	}, {
		Name: "trend.ttft_p50", Unit: Times, Better: Lower, Label: "TTFT trend", Meaning: "median TTFT of the last third against the first",
		Advice: adviceSlowDown, Applies: when(sendsRequests, notRepeat, streams, runsForATime), Evidence: on(Work, Timing),
	}, {
		Name: "trend.tpot_p50", Unit: Times, Better: Lower, Label: "TPOT trend",
		Meaning: "median time per token of the last third against the first",
		Advice:  adviceSlowDown, Applies: when(sendsRequests, notRepeat, streams, runsForATime), Evidence: on(Work, Timing, TokenCounts),
	}, {
		Name: "trend.latency_p50", Unit: Times, Better: Lower, Label: "latency trend",
		Meaning: "median latency of the last third against the first",
		Advice:  adviceSlowDown, Applies: when(sendsRequests, notRepeat, runsForATime), Evidence: on(Work, Timing, Length),
	},
}

const adviceFiles = "List /proc/PID/fd of the process that grows, to see what it does not close."

func runsForATime(_ Metric, g GroupTraits) string {
	return unless(g.Timed, "only a group with a duration has a trend")
}

func hasDuration(m Metric, g GroupTraits) string {
	return cmp.Or(unless(g.Kind != summary.IdleGroup, "the idle baseline has no trend"), runsForATime(m, g),
		unless(!g.Inside, "memory is followed through the group that this one runs in; name that one"))
}
