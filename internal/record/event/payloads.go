package event

import "edgesoak/trace"

// Send comes just before a request.
type Send struct {
	PromptID    string  `event:"prompt_id"`
	Class       string  `event:"class"`
	PromptBytes float64 `event:"prompt_bytes"`
	InputTokens float64 `event:"input_tokens"`
	ScheduledMS float64 `event:"scheduled_ms"`
	Turn        float64 `event:"turn,omitzero"`

	ConversationID   string  `event:"conversation_id,omitzero"`
	ConversationTurn float64 `event:"conversation_turn,omitzero"`
}

// Dropped is an arrival that found no free slot, LateMS after it was due.
type Dropped struct {
	LateMS float64 `event:"late_ms"`
}

// Cooldown ends a wait before a group.
type Cooldown struct {
	WaitedMS     float64 `event:"waited_ms"`
	TemperatureC float64 `event:"temperature_c"`
}

// SyncPulse holds the times of a load pulse's edges.
type SyncPulse struct {
	OnMS  float64 `event:"on_ms"`
	OffMS float64 `event:"off_ms"`
}

// Agent is edgesoak's own cost so far.
type Agent struct {
	CPUMS          float64 `event:"cpu_ms"`
	PeakRSSBytes   float64 `event:"peak_rss_bytes,omitzero"`
	OpenFiles      float64 `event:"open_files,omitzero"`
	WrittenBytes   float64 `event:"written_bytes"`
	MissedSamples  float64 `event:"missed_samples"`
	TickDelayP99MS float64 `event:"tick_delay_p99_ms"`
	TickDelayMaxMS float64 `event:"tick_delay_max_ms"`
}

// Stall says when edgesoak last ran, and the least that its stall lasted.
type Stall struct {
	SinceMS float64 `event:"since_ms"`
	LateMS  float64 `event:"late_ms"`
}

// Counters are a server's own totals.
type Counters struct {
	PromptTokens     float64 `event:"prompt_tokens"`
	PromptSeconds    float64 `event:"prompt_seconds"`
	PredictedTokens  float64 `event:"predicted_tokens"`
	PredictedSeconds float64 `event:"predicted_seconds"`
}

// Moment is a mark with the reason "first_visible", "first_audio" or "speech_end".
type Moment struct {
	AtMS float64 `event:"at_ms"`
}

// Span is a mark with the reason "span".
type Span struct {
	Name    string  `event:"name"`
	StartMS float64 `event:"start_ms"`
	EndMS   float64 `event:"end_ms"`
}

// Frames are Count frames of a background task, from FirstMS to LastMS and at most MaxGapMS apart.
// SinceMS is the frame before them, and NaN after a launch. A Count of 0 ends the task's last silence.
type Frames struct {
	SinceMS  float64 `event:"since_ms"`
	FirstMS  float64 `event:"first_ms"`
	LastMS   float64 `event:"last_ms"`
	Count    float64 `event:"count"`
	MaxGapMS float64 `event:"max_gap_ms"`
}

// ToolRun is one run of an engine tool.
type ToolRun struct {
	Command string `event:"command"`
	Output  string `event:"output"`
}

// OOMKill holds what is known of the victim. HostPID is set inside a PID namespace,
// PIDFrom where the event's PID is inferred, and Limit where a cgroup's was reached.
type OOMKill struct {
	Process       string  `event:"process,omitzero"`
	HostPID       string  `event:"host_pid,omitzero"`
	PIDFrom       string  `event:"pid_from,omitzero"`
	Limit         string  `event:"limit,omitzero"`
	RSSBytes      float64 `event:"rss_bytes"`
	UncertaintyMS float64 `event:"uncertainty_ms,omitzero"`
}

// Swap is the swapping and reclaim of one process since its last such event.
type Swap struct {
	Process        string  `event:"process,omitzero"`
	HostPID        string  `event:"host_pid,omitzero"`
	OutPages       float64 `event:"swap_out_pages,omitzero"`
	InPages        float64 `event:"swap_in_pages,omitzero"`
	ReclaimStalls  float64 `event:"reclaim_stalls,omitzero"`
	ReclaimStallMS float64 `event:"reclaim_stall_ms,omitzero"`
}

// ThrottleEnd says how long the throttling lasted.
type ThrottleEnd struct {
	ThrottledMS float64 `event:"throttled_ms"`
}

// SensorFault has a SinceMS where earlier readings turn out to be false, as those of a stuck meter.
type SensorFault struct {
	SinceMS float64 `event:"since_ms"`
}

// MeterCounter is a meter's own energy total, and the size of one count.
type MeterCounter struct {
	Joules     float64 `event:"joules"`
	StepJoules float64 `event:"step_joules"`
}

// PowerMode is a change of the board's power mode.
type PowerMode struct {
	From string `event:"from"`
	To   string `event:"to"`
}

// ClockStep is how far the wall clock moved. A suspend holds its length in the same way.
type ClockStep struct {
	MS float64 `event:"ms"`
}

// Warning counts what two warnings are about: the kernel's records that were lost, and the marks that were left out.
type Warning struct {
	Lost  float64 `event:"lost,omitzero"`
	Marks float64 `event:"marks,omitzero"`
}

func (Send) kind() trace.EventKind         { return trace.EventSend }
func (Dropped) kind() trace.EventKind      { return trace.EventDropped }
func (Cooldown) kind() trace.EventKind     { return trace.EventCooldown }
func (SyncPulse) kind() trace.EventKind    { return trace.EventSyncPulse }
func (Agent) kind() trace.EventKind        { return trace.EventAgent }
func (Stall) kind() trace.EventKind        { return trace.EventStall }
func (Counters) kind() trace.EventKind     { return trace.EventCounters }
func (Moment) kind() trace.EventKind       { return trace.EventMark }
func (Span) kind() trace.EventKind         { return trace.EventMark }
func (Frames) kind() trace.EventKind       { return trace.EventFrames }
func (ToolRun) kind() trace.EventKind      { return trace.EventToolRun }
func (OOMKill) kind() trace.EventKind      { return trace.EventOOMKill }
func (Swap) kind() trace.EventKind         { return trace.EventSwap }
func (ThrottleEnd) kind() trace.EventKind  { return trace.EventThrottleEnd }
func (SensorFault) kind() trace.EventKind  { return trace.EventSensorFault }
func (MeterCounter) kind() trace.EventKind { return trace.EventMeterCounter }
func (PowerMode) kind() trace.EventKind    { return trace.EventPowerMode }
func (ClockStep) kind() trace.EventKind    { return trace.EventClockStep }
func (Warning) kind() trace.EventKind      { return trace.EventWarning }
