package metrics

import (
	"slices"

	"edgesoak/trace"
)

const (
	adviceCooling = "Improve the cooling, or use a lower power mode."
	adviceMemory  = "Use a smaller context, fewer slots or a smaller model."
	adviceEnergy  = "Try another power mode, a smaller model, or fewer threads."
	adviceWindow  = "Change the group's duration or its steady rule."
	adviceSensor  = "See the warnings for why readings are missing."
)

// RoleHeadroom is no column: the analysis works it out from the zones and their trip points.
const RoleHeadroom trace.Role = "headroom"

// groupFigures belong to a whole group, and to no single request.
var groupFigures = []Figure{
	{
		Name: "window_s", Unit: Seconds, Label: "window", Meaning: "first dispatch to last outcome",
		Advice: adviceWindow, Evidence: on(Work), Grows: true,
	},
	{
		Name: "steady_window_start_elapsed_ms", Unit: ClockPoint, Label: "steady from",
		Meaning: "when the steady window opened", Advice: adviceCooling, Evidence: on(Work),
	},
	{
		Name: "steady_window_end_elapsed_ms", Unit: ClockPoint, Label: "steady until",
		Meaning: "when the steady window closed", Advice: adviceWindow, Evidence: on(Work), Grows: true,
	},
	{
		Name: "capacity", Better: Higher, Label: "capacity", Meaning: "highest load that keeps the SLO",
		Advice:  "Use a smaller model or a higher power mode, ask for shorter replies, or relax the SLO.",
		Applies: when(isRange), Evidence: on(Work, Timing),
	},
	serverCounter("prompt_tokens", Count, "prompt tokens that the server computed"),
	serverCounter("prompt_s", Seconds, "time that the server spent on prompts"),
	serverCounter("predicted_tokens", Count, "tokens that the server generated"),
	serverCounter("predicted_s", Seconds, "time that the server spent generating"),
	{
		Name: "tool.NAME", Unit: ToolsOwn, Label: "engine tool", Meaning: "the engine tool's own figure", Advice: advicePace,
		Applies: when(runsTool), Evidence: on(ToolOutput),
	}, {
		Name: "drift.ttft_p50", Unit: Times, Better: Lower, Label: "TTFT drift",
		Meaning: "median TTFT against that of the cooler board", Advice: adviceCooling,
		Applies: when(sendsRequests, notRepeat, streams), Evidence: on(Work, Timing),
	}, {
		Name: "drift.tpot_p50", Unit: Times, Better: Lower, Label: "TPOT drift",
		Meaning: "median time per token against that of the cooler board", Advice: adviceCooling,
		Applies: when(sendsRequests, notRepeat, streams), Evidence: on(Work, Timing, TokenCounts),
	}, {
		Name: "drift.latency_p50", Unit: Times, Better: Lower, Label: "latency drift",
		Meaning: "median latency against that of the cooler board", Advice: adviceCooling,
		Applies: when(sendsRequests, notRepeat), Evidence: on(Work, Timing, Length),
	}, {
		Name: "drift.baseline_temperature_c", Unit: Celsius, Better: Lower, Label: "baseline temperature",
		Meaning: "mean temperature of the cooler board", Advice: adviceCooling,
		Applies: when(sendsRequests, notRepeat), Evidence: on(SensorTemperature),
	}, {
		Name: "drift.steady_temperature_c", Unit: Celsius, Better: Lower, Label: "steady temperature",
		Meaning: "mean temperature", Advice: adviceCooling,
		Applies: when(sendsRequests, notRepeat), Evidence: on(SensorTemperature),
	},
}

func serverCounter(name string, unit Unit, meaning string) Figure {
	return Figure{
		Name: "server_counters." + name, Unit: unit, Label: "server's " + name, Meaning: meaning, Advice: advicePrompts,
		Applies: when(sendsRequests, notRepeat, streams), Evidence: on(Work, ServerTotals), Grows: true,
	}
}

// boardFigures come from the sensors and the kernel.
var boardFigures = []Figure{
	{
		Name: "temperature_c", Unit: Celsius, Better: Lower, Label: "temperature", Meaning: "hottest zone of the chip", Advice: adviceCooling,
		Evidence: on(SensorTemperature), Channel: trace.RoleTemperature, Reduce: Level,
	}, {
		Name: "probes.NAME", Unit: Celsius, Better: Lower, Label: "probe", Meaning: "temperature at the probe", Advice: adviceCooling,
		Applies: when(probeExists), Evidence: on(SensorProbe),
	}, {
		Name: "headroom_c", Unit: Celsius, Better: Higher, Label: "headroom",
		Meaning: "least distance below a throttling trip point", Advice: adviceCooling,
		Evidence: on(SensorTrip), Channel: RoleHeadroom, Reduce: Least,
	}, {
		Name: "frequency_mhz", Unit: Megahertz, Label: "CPU clock", Meaning: "clock of the fastest CPU cluster",
		Advice:   "Check the power mode, the governor and the cooling.",
		Evidence: on(SensorClock), Channel: trace.RoleFrequency, Reduce: Level,
	}, {
		Name: "cpu_load_percent", Unit: Percent, Label: "CPU load", Meaning: "load of all cores",
		Advice:   "Change the server's threads, or stop what else is busy.",
		Evidence: on(SensorLoad), Channel: trace.RoleLoad, Reduce: Level,
	}, {
		Name: "throttled_s", Unit: Seconds, Better: Lower, Label: "throttled", Meaning: "time throttled",
		Advice: "See the cause: heat needs cooling, and under-voltage a stronger supply.", Evidence: on(SensorThrottle),
	}, {
		Name: "throttle.causes_s.NAME", Unit: Seconds, Better: Lower, Label: "throttled", Meaning: "time throttled for this cause",
		Advice: "Heat needs cooling, under-voltage a stronger supply, and over-current a lower power mode.", Evidence: on(SensorThrottle),
	}, {
		Name: "throttle.first_after_s", Unit: Seconds, Better: Higher, Label: "first throttled after",
		Meaning: "time until the first throttling", Advice: adviceCooling,
		Evidence: on(SensorThrottle),
	}, {
		Name: "peak_process_rss_bytes", Unit: Bytes, Better: Lower, Label: "peak RSS",
		Meaning: "most memory that the server held", Advice: adviceMemory,
		Evidence: on(SensorProcess),
	}, {
		Name: "major_faults", Better: Lower, Label: "major faults", Meaning: "pages that the server had to fetch from storage",
		Advice:   adviceMemory,
		Evidence: on(SensorProcess),
	}, {
		Name: "disk_read_bytes", Unit: Bytes, Better: Lower, Label: "disk reads",
		Meaning: "bytes that the server read from storage", Advice: adviceMemory,
		Evidence: on(SensorProcess),
	},
	ofProcess("peak_rss_bytes", Bytes, "peak RSS", "most memory that the process held"),
	ofProcess("peak_pss_bytes", Bytes, "peak PSS", "most memory that the process held, with shared pages split"),
	ofProcess("major_faults", Count, "major faults", "pages that the process had to fetch from storage"),
	ofProcess("disk_read_bytes", Bytes, "disk reads", "bytes that the process read from storage"),
	{
		Name: "processes.NAME.cpu_percent", Unit: Percent, Better: Lower, Label: "CPU",
		Meaning: "CPU time of the process, in percent of one core",
		Advice:  "Give it fewer threads.", Evidence: on(SensorProcess),
	}, {
		Name: "processes.NAME.coverage", Unit: Share, Better: Higher, Label: "coverage",
		Meaning: "share of the window that readings cover", Advice: adviceSensor,
		Evidence: on(SensorProcess),
	}, {
		Name: "system_available_min_bytes", Unit: Bytes, Better: Higher, Label: "least available",
		Meaning: "least memory that was available", Advice: adviceMemory,
		Evidence: on(SensorMemory), Channel: trace.RoleMemoryAvailable, Reduce: Least,
	}, {
		Name: "peak_gpu_memory_bytes", Unit: Bytes, Better: Lower, Label: "peak GPU memory",
		Meaning: "most GPU memory in use", Advice: adviceMemory,
		Evidence: on(SensorGPUMemory), Channel: trace.RoleGPUMemory, Reduce: Peak,
	}, {
		Name: "peak_swap_used_bytes", Unit: Bytes, Better: Lower, Label: "peak swap", Meaning: "most swap in use", Advice: adviceMemory,
		Evidence: on(SensorSwapUsed), Channel: trace.RoleSwapUsed, Reduce: Peak,
	}, {
		Name: "swap_out_pages", Better: Lower, Label: "swapped out", Meaning: "pages written to swap", Advice: adviceMemory,
		Evidence: on(SensorSwap), Channel: trace.RoleSwapOut, Reduce: Rise,
	}, {
		Name: "swap_in_pages", Better: Lower, Label: "swapped in", Meaning: "pages read from swap", Advice: adviceMemory,
		Evidence: on(SensorSwap), Channel: trace.RoleSwapIn, Reduce: Rise,
	}, {
		Name: "oom_kills", Better: Lower, Label: "OOM kills", Meaning: "processes killed for memory", Advice: adviceMemory,
		Evidence: on(SensorOOM),
	}, {
		Name: "engine_exits", Better: Lower, Label: "server exits", Meaning: "times that a server died",
		Advice:   "Read the server's log just before its exit.",
		Evidence: on(SensorExits),
	},
}

func ofProcess(name string, unit Unit, label, meaning string) Figure {
	return Figure{
		Name: "processes.NAME." + name, Unit: unit, Better: Lower, Label: label, Meaning: meaning,
		Advice: adviceMemory, Evidence: on(SensorProcess),
	}
}

// powerFigures are those of each meter.
var powerFigures = slices.Concat([]Figure{
	{
		// Neither way is better: a faster board may well draw more.
		Name: "power.mean_w", Unit: Watts, Label: "mean power", Meaning: "mean power", Advice: adviceEnergy,
		Applies: when(meterExists), Evidence: on(SensorMeter),
	}, {
		Name: "power.max_w", Unit: Watts, Better: Lower, Label: "peak power", Meaning: "peak power",
		Advice:  "Use a lower power mode, or cap the clocks.",
		Applies: when(meterExists), Evidence: on(SensorMeter),
	}, {
		Name: "power.coverage", Unit: Share, Better: Higher, Label: "coverage",
		Meaning: "share of the window that readings cover", Advice: adviceSensor,
		Applies: when(meterExists), Evidence: on(SensorMeter),
	}, {
		Name: "power.energy_j", Unit: Joules, Better: Lower, Label: "energy", Meaning: "energy used", Advice: adviceEnergy,
		Applies: when(meterExists), Evidence: on(SensorMeter, Length), Grows: true,
	}, {
		Name: "power.energy_above_idle_j", Unit: Joules, Better: Lower, Label: "energy above idle",
		Meaning: "energy used, above idle", Advice: adviceEnergy,
		Applies: when(meterExists, aboveIdle), Evidence: on(SensorMeter, Length), Grows: true,
	},
	perToken("power.j_per_token", "energy per token", successTokens),
	perRequest("power.j_per_request", "energy per request", eachSuccess),
	perToken("power.j_per_token_above_idle", "energy per token, above idle", nil, aboveIdle),
	perRequest("power.j_per_request_above_idle", "energy per request, above idle", nil, aboveIdle),
},
	phase("prefill", "before the first token", hasTokens, ownPhases),
	phase("decode", "after the first token", hasTokens, ownPhases),
	phase("cold_start", "from a cold launch", coldStart),
)

func perRequest(name, meaning string, per func(*Request) float64, first ...Condition) Figure {
	return Figure{
		Name: name, Unit: Joules, Better: Lower, Label: meaning, Meaning: meaning, Advice: adviceEnergy, WholeReply: true, Per: per,
		Applies: slices.Concat(when(meterExists), first, when(ownEnergy)), Evidence: on(SensorMeter, Work, Length),
	}
}

func perToken(name, meaning string, per func(*Request) float64, first ...Condition) Figure {
	f := perRequest(name, meaning, per, first...)
	f.Applies, f.Evidence = append(f.Applies, hasTokens), append(f.Evidence, TokenCounts)
	return f
}

// phase gives the rows of one part of every request.
func phase(name, during string, conditions ...Condition) []Figure {
	prefix := "power." + name + "."
	figures := []Figure{
		{Name: prefix + "mean_w", Unit: Watts, Label: "mean power " + during, Evidence: on(SensorMeter, Work)},
		{Name: prefix + "energy_j", Unit: Joules, Better: Lower, Label: "energy " + during, Evidence: on(SensorMeter, Work, Length), Grows: true},
		perRequest(prefix+"j_per_request", "energy per request "+during, nil),
		perToken(prefix+"j_per_token", "energy per token "+during, nil),
	}
	for i := range figures {
		f := &figures[i]
		f.Meaning, f.Advice, f.Applies = f.Label, adviceEnergy, append(when(meterExists, ownEnergy), conditions...)
	}
	return figures
}
