package summary

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Shape is what a plan says about a group, as far as it decides which figures
// the group will have.
type Shape struct {
	// Kind is "chat", "decision", "tool", "repeat", or "idle" for a stretch with no requests.
	Kind         string
	Product      bool // through the product's path
	Cold         bool
	OpenLoop     bool
	Steady       bool // it has a steady rule, or runs inside a group that has one
	Deadline     bool // its SLO has one
	AnswerChecks bool
	Shared       bool // another group loads the board at the same time
	// The names that exist. Where a list is nil, any name passes.
	Classes, Meters, Probes []string
}

func (s Shape) keys(mapName string) []string {
	keys := fixedKeys(mapName)
	switch mapName {
	case "classes":
		keys = s.Classes
	case "meters":
		keys = s.Meters
	case "probes":
		keys = s.Probes
	}
	if keys == nil {
		return []string{"NAME"}
	}
	return keys
}

// Applies returns nil if a group of this shape can have the figure, and
// otherwise says why it never will.
func (m Metric) Applies(s Shape) error {
	if why := m.obstacle(s); why != "" {
		return fmt.Errorf("%s does not apply: %s", m, why)
	}
	return nil
}

func (m Metric) obstacle(s Shape) string {
	figure := m.Figure()
	switch {
	case m.Steady() && !s.Steady:
		return "the group has no steady rule"
	case m.class != "" && s.Kind != "chat" && s.Kind != "decision":
		return "the group has no prompt classes of its own"
	case m.class != "" && lacks(s.Classes, m.class):
		return noSuch("class", m.class, s.Classes)
	case m.class != "" && (figure == "dropped" || figure == "scheduled"):
		return "a dropped arrival has no class"
	case figure == "meters" && lacks(s.Meters, m.figure[1]):
		return noSuch("meter", m.figure[1], s.Meters)
	case figure == "probes" && lacks(s.Probes, m.figure[1]):
		return noSuch("probe", m.figure[1], s.Probes)
	case figure == "tool" && s.Kind != "tool":
		return "the group runs no engine tool"
	case figure == "power" || figure == "meters":
		return m.energyObstacle(s)
	case m.OfRequests() || figure == "server_counters" || figure == "drift":
		return m.requestObstacle(s)
	}
	return ""
}

func lacks(names []string, name string) bool { return names != nil && !slices.Contains(names, name) }

func noSuch(kind, name string, names []string) string {
	if len(names) == 0 {
		return fmt.Sprintf("there is no %s %q", kind, name)
	}
	return fmt.Sprintf("there is no %s %q, only %s", kind, name, strings.Join(names, ", "))
}

func (m Metric) energyObstacle(s Shape) string {
	inner := m.figure[1:]
	if m.Figure() == "meters" {
		inner = inner[1:]
	}
	phase := inner[0] == "prefill" || inner[0] == "decode"
	perWork := strings.HasPrefix(m.last(), "j_per_") || len(inner) > 1
	switch {
	case s.Kind == "idle" && strings.Contains(m.last(), "above_idle"):
		return "only a group has energy above idle"
	case !perWork:
		return ""
	case s.Kind == "tool" || s.Kind == "idle":
		return "no requests are sent there"
	case s.Shared:
		return "the group runs beside another, so the energy belongs to both"
	case s.Kind == "decision" && (phase || strings.HasPrefix(m.last(), "j_per_token")):
		return "a decision has no tokens; use j_per_request"
	case s.Kind == "repeat" && phase:
		return "name one of the repeat's parts"
	case inner[0] == "cold_start" && (!s.Cold || m.last() == "j_per_token"):
		return "only a cold group has it, and not per token"
	}
	return ""
}

func (m Metric) requestObstacle(s Shape) string {
	figure := m.Figure()
	is := func(names ...string) bool { return slices.Contains(names, figure) }
	field, _ := fieldNamed(reflect.TypeFor[Requests](), figure)
	pooled := field.Type == reflect.TypeFor[*Distribution]() || is("spans", "server_timings", "server_counters", "cache", "drift")
	streamed := is("ttft_ms", "tpot_ms", "max_gap_ms", "first_visible_ms", "output_tokens", "tokens", "tokens_per_s",
		"goodput_tokens_per_s", "cut_by_max_tokens", "cut_by_context", "server_timings", "server_counters", "cache") ||
		figure == "drift" && (m.last() == "ttft_p50" || m.last() == "tpot_p50")
	switch {
	case s.Kind == "idle":
		return "no requests are sent there"
	case s.Kind == "tool":
		return "an engine tool sends no requests; its figures are tool.NAME.mean and the like"
	case s.Kind == "repeat" && pooled:
		return "a repeat pools no latencies; name one of its parts, as in E/B"
	case s.Kind == "decision" && streamed:
		return "a decision is not streamed and has no output tokens; use latency_ms"
	case s.Kind == "chat" && is("questions", "rows", "questions_per_s", "rows_per_s"):
		return "only decisions have questions and rows"
	case is("first_visible_ms", "spans") && !s.Product:
		return `marks come from the product, so the group needs via = "product"`
	case is("latency_from_schedule_ms", "lateness_ms") && !s.OpenLoop:
		return "only an open loop, with a rate, has a schedule"
	case is("startup_ms", "cold_wait_ms") && !s.Cold:
		return `the group needs start = "cold"`
	case figure == "deadline_attainment" && !s.Deadline:
		return "the group's slo has no deadline"
	case is("answer_pass_rate", "answers_checked") && !s.AnswerChecks:
		return "none of the group's prompts has expect or forbid"
	}
	return ""
}

// Sensor is a source that a figure cannot do without.
type Sensor string

// The sources. Their values read well in a message.
const (
	SensorNone        Sensor = ""
	SensorMeter       Sensor = "power meter"
	SensorTemperature Sensor = "temperature sensor"
	SensorProbe       Sensor = "probe"
	SensorTrip        Sensor = "throttling trip point"
	SensorClock       Sensor = "CPU clock reading"
	SensorLoad        Sensor = "CPU load reading"
	SensorThrottle    Sensor = "throttling indicator"
	SensorProcess     Sensor = "process to watch"
	SensorMemory      Sensor = "available-memory reading"
	SensorGPUMemory   Sensor = "GPU memory reading"
	SensorSwapUsed    Sensor = "swap usage reading"
	SensorSwap        Sensor = "swap counter"
	SensorOOM         Sensor = "source of OOM kills"
	SensorExits       Sensor = "server that edgesoak started"
)

// Needs returns the source behind the figure, and the name of the meter,
// probe, process or throttling cause where the path gives one.
func (m Metric) Needs() (sensor Sensor, name string) {
	switch m.Figure() {
	case "power":
		return SensorMeter, ""
	case "meters":
		return SensorMeter, m.figure[1]
	case "temperature_c":
		return SensorTemperature, ""
	case "probes":
		return SensorProbe, m.figure[1]
	case "headroom_c":
		return SensorTrip, ""
	case "frequency_mhz":
		return SensorClock, ""
	case "cpu_load_percent":
		return SensorLoad, ""
	case "throttled_s", "throttle":
		if len(m.figure) == 3 {
			name = m.last()
		}
		return SensorThrottle, name
	case "peak_process_rss_bytes", "major_faults", "disk_read_bytes":
		return SensorProcess, ""
	case "processes":
		return SensorProcess, m.figure[1]
	case "system_available_min_bytes":
		return SensorMemory, ""
	case "peak_gpu_memory_bytes":
		return SensorGPUMemory, ""
	case "peak_swap_used_bytes":
		return SensorSwapUsed, ""
	case "swap_out_pages", "swap_in_pages":
		return SensorSwap, ""
	case "oom_kills":
		return SensorOOM, ""
	case "engine_exits":
		return SensorExits, ""
	case "drift":
		if !m.OfRequests() {
			return SensorTemperature, ""
		}
	}
	return SensorNone, ""
}
