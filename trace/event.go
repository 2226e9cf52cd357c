package trace

// Event is something that happened at one moment: a line of events.jsonl.zst.
// Its kind decides which other fields are set; docs/run-folder.md lists the Values and Labels of each.
type Event struct {
	ElapsedMS float64   `json:"elapsed_ms"`
	Kind      EventKind `json:"kind"`
	Group     string    `json:"group,omitempty"`
	RequestID string    `json:"request_id,omitempty"`
	// Source names the server, meter, channel or task concerned.
	Source string `json:"source,omitempty"`
	PID    int    `json:"pid,omitempty"`
	// Reason is a short code for programs; Message says it for people.
	Reason  string             `json:"reason,omitempty"`
	Message string             `json:"message,omitempty"`
	Values  map[string]float64 `json:"values,omitempty"`
	Labels  map[string]string  `json:"labels,omitempty"`
}

// EventKind tells events apart. A reader passes over kinds it does not know.
type EventKind string

// The course of a run.
const (
	EventIdleStart EventKind = "idle_start"
	EventIdleEnd   EventKind = "idle_end"
	// EventGroupStart follows the group's first warm-up. Parts and companions
	// have one pair of edges each, around all their turns.
	EventGroupStart EventKind = "group_start"
	// EventGroupEnd has the Reason "done", "steady", "lost" (a step of a range ended early) or "cut" (the run ended first).
	EventGroupEnd EventKind = "group_end"
	// EventCycleEnd closes one whole round of a repeated Group.
	EventCycleEnd EventKind = "cycle_end"
	// EventWorkEnd follows the last group or a recorded command. Each instrument then reports once more.
	EventWorkEnd EventKind = "work_end"
	// EventSend comes just before a request, so that one which never ends is known.
	EventSend EventKind = "send"
	// EventDropped is an arrival that found no free slot, at its scheduled time.
	EventDropped EventKind = "dropped"
	// EventCooldown ends a wait before Group, with the Reason "reached" or "timeout".
	EventCooldown EventKind = "cooldown"
	// EventWarning goes to the summary as it is; Reason is its code.
	EventWarning EventKind = "warning"
	// EventVoid says that a declared condition of Group did not hold.
	EventVoid EventKind = "void"
	// EventFailure rejects the device. Reason: "cold_launch", "warmup",
	// "restart" or "max_temperature".
	EventFailure EventKind = "failure"
	// EventSyncPulse is a load pulse that another logger can be aligned to.
	// Reason: "start" or "end".
	EventSyncPulse EventKind = "sync_pulse"
	// EventAgent holds edgesoak's own cost so far.
	EventAgent EventKind = "agent"
	// EventStall ends a time in which edgesoak itself did not run.
	EventStall      EventKind = "stall"
	EventCheckpoint EventKind = "checkpoint"
	// EventRunEnd is last. Reason: "done", "stopped", "max_temperature",
	// "no_temperature", "disk", "setup_failed" or "error".
	EventRunEnd EventKind = "run_end"
)

// Servers, the product and engine tools.
const (
	// EventServerStart has the effective command as its Message.
	EventServerStart EventKind = "server_start"
	EventServerReady EventKind = "server_ready"
	// EventServerExit has the Reason "planned", "crash", "oom_kill" or
	// "killed" (by a signal from user space).
	EventServerExit EventKind = "server_exit"
	// EventCounters holds a server's own totals at an edge of Group. Reason:
	// "start" or "end"; a part has a pair for each turn.
	EventCounters EventKind = "counters"
	// EventMark is the product's own report on RequestID. Reason: "first_visible" or "span".
	EventMark EventKind = "mark"
	// EventFrames holds a batch of the frames that the background task Source marked.
	EventFrames EventKind = "frames"
	// EventCollector follows a timed Group, if the memory of the product or task Source is a collected heap.
	// Reason: "go", "javascript", "java" or "dotnet".
	EventCollector EventKind = "collector"
	// EventToolRun is one run of an engine tool for Group.
	// Reason: "done", "failed" or "cut" (the run ended first).
	EventToolRun EventKind = "tool_run"
	// EventToolSample is one repeat of an engine tool; Values are named figures.
	EventToolSample EventKind = "tool_sample"
)

// The board, the kernel and the meters.
const (
	// EventOOMKill names the victim by PID, where known.
	EventOOMKill EventKind = "oom_kill"
	// EventSwap holds the swapping and reclaim of one process since its last such event.
	EventSwap EventKind = "swap"
	// EventThrottleStart and EventThrottleEnd have the cause as their Reason.
	EventThrottleStart EventKind = "throttle_start"
	EventThrottleEnd   EventKind = "throttle_end"
	// EventSensorFault and EventSensorBack bound a gap in a channel or meter.
	EventSensorFault EventKind = "sensor_fault"
	EventSensorBack  EventKind = "sensor_back"
	// EventMeterCounter is a meter's own energy total.
	EventMeterCounter EventKind = "meter_counter"
	EventPowerMode    EventKind = "power_mode"
	// EventClockStep and EventSuspend are seen at the next flush.
	EventClockStep EventKind = "clock_step"
	EventSuspend   EventKind = "suspend"
)
