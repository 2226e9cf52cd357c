package live

import (
	"slices"
	"strconv"
	"strings"

	"edgesoak/trace"
)

// page builds Prometheus's text format. A family with no sample is left out, and never shown as 0.
type page struct {
	text             []byte
	name, kind, help string
	begun            bool
}

func (p *page) family(name, kind, help string) {
	p.name, p.kind, p.help, p.begun = name, kind, help, false
}

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// add appends a sample. The labels are names and values in turn.
func (p *page) add(value float64, labels ...string) { p.addPart("", value, labels...) }

func (p *page) addPart(suffix string, value float64, labels ...string) {
	if !p.begun {
		p.begun = true
		p.write("# HELP edgesoak_", p.name, " ", p.help, "\n# TYPE edgesoak_", p.name, " ", p.kind, "\n")
	}
	p.write("edgesoak_", p.name, suffix)
	for i, before := 0, "{"; i < len(labels); i, before = i+2, "," {
		p.write(before, labels[i], `="`, labelEscapes.Replace(strings.ToValidUTF8(labels[i+1], "?")), `"`)
	}
	if len(labels) > 0 {
		p.write("}")
	}
	p.text = append(strconv.AppendFloat(append(p.text, ' '), value, 'f', -1, 64), '\n')
}

func (p *page) write(words ...string) {
	for _, word := range words {
		p.text = append(p.text, word...)
	}
}

var bucketLabels = func() (labels [len(bucketSeconds) + 1]string) {
	for i, bound := range bucketSeconds {
		labels[i] = strconv.FormatFloat(bound, 'f', -1, 64)
	}
	labels[len(bucketSeconds)] = "+Inf"
	return labels
}()

func (p *page) addHistogram(group string, h *histogram) {
	if *h == (histogram{}) {
		return
	}
	count := 0
	for i, n := range h.counts {
		count += n
		p.addPart("_bucket", float64(count), "group", group, "le", bucketLabels[i])
	}
	p.addPart("_sum", h.sum, "group", group)
	p.addPart("_count", float64(count), "group", group)
}

// appendText appends every metric to text.
func (m *Monitor) appendText(text []byte) []byte {
	p := page{text: text}
	// The lock is held only for a copy, since requests that end wait for it.
	m.mu.Lock()
	now := m.now
	now.groups = slices.Clone(now.groups)
	m.mu.Unlock()

	p.addState(now)
	p.addRequests(now.groups)
	if s := m.sensors.Load(); s != nil {
		p.addSensors(s, now.ended)
	}
	return p.text
}

func (p *page) addState(now state) {
	p.family("running", "gauge", "1 until the run or series has ended.")
	if now.ended {
		p.add(0)
		p.family("verdict", "gauge", "How it ended.")
		p.add(1, "verdict", now.verdict)
	} else {
		p.add(1)
	}
	if now.run.id == "" {
		return
	}
	p.family("run_info", "gauge", "The run that the other metrics are about.")
	p.add(1, "run_id", now.run.id, "name", now.run.name, "host", now.run.host, "version", now.run.version,
		"simulated", strconv.FormatBool(now.status.Simulated))
	p.family("run_start_time_seconds", "gauge", "When that run began, by the board's clock.")
	p.add(float64(now.run.began.Unix()))
	if now.ended {
		return
	}
	p.family("phase", "gauge", "What the run is doing.")
	p.add(1, "phase", now.status.Phase, "group", now.status.Group)
	if now.status.Total > 0 {
		p.family("phase_progress_ratio", "gauge", "The share of the group's planned requests that have ended.")
		p.add(float64(now.status.Done) / float64(now.status.Total))
	}
	if now.status.LeftS != nil {
		p.family("phase_remaining_seconds", "gauge", "The time left in this phase, as far as it can be told.")
		p.add(*now.status.LeftS)
	}
}

func (p *page) addRequests(groups []group) {
	p.family("requests_total", "counter", "Requests that have ended, without warm-ups.")
	for _, g := range groups {
		for i, n := range g.requests {
			p.add(float64(n), "group", g.name, "status", outcomes[i])
		}
	}
	p.family("dropped_arrivals_total", "counter", "Arrivals of an open loop that found no free slot.")
	for _, g := range groups {
		p.add(float64(g.dropped), "group", g.name)
	}
	p.family("ttft_seconds", "histogram", "From a successful request's send to its first answer text.")
	for i := range groups {
		p.addHistogram(groups[i].name, &groups[i].ttft)
	}
	p.family("latency_seconds", "histogram", "From a successful request's send to its last answer text.")
	for i := range groups {
		p.addHistogram(groups[i].name, &groups[i].latency)
	}
}

// columnFamilies turn the columns of telemetry into metrics in base units.
var columnFamilies = []struct {
	name, kind, help string
	role             trace.Role
	label            string // takes the column's subject
	scale            float64
}{
	{"temperature_celsius", "gauge", "The temperature of a zone of the SoC.", trace.RoleZone, "zone", 1},
	{"probe_temperature_celsius", "gauge", "The temperature at a probe of the plan.", trace.RoleProbe, "probe", 1},
	{"clock_hertz", "gauge", "The clock of a processor or of the memory.", trace.RoleClock, "unit", 1e6},
	{"load_ratio", "gauge", "How busy a processor is.", trace.RoleLoad, "unit", 0.01},
	{"memory_available_bytes", "gauge", "Memory that programs could still have.", trace.RoleMemoryAvailable, "", 1},
	{"gpu_memory_bytes", "gauge", "Memory that the GPU holds.", trace.RoleGPUMemory, "", 1},
	{"swap_used_bytes", "gauge", "Swap in use.", trace.RoleSwapUsed, "", 1},
	{"process_resident_bytes", "gauge", "The resident memory of a program under test.", trace.RoleProcessRSS, "process", 1},
	{"oom_kills_total", "counter", "Processes that the kernel has killed for memory.", trace.RoleOOMKills, "", 1},
}

func (p *page) addSensors(s *sensors, ended bool) {
	nowMS := s.clock.Now()
	p.family("power_watts", "gauge", "A meter's latest reading.")
	for i, meter := range s.channels.Meters {
		if watts, fresh := s.meters[i].fresh(nowMS, meter.PeriodMS); fresh && !ended {
			p.add(watts, "meter", meter.Name, "point", meter.Point)
		}
	}
	for _, family := range columnFamilies {
		p.family(family.name, family.kind, family.help)
		for i, column := range s.channels.Columns {
			value, fresh := s.columns[i].fresh(nowMS, column.PeriodMS)
			switch lasts := family.kind == "counter" && value >= 0; {
			case column.Role != family.role || !lasts && (!fresh || ended):
			case family.label == "":
				p.add(value * family.scale)
			default:
				p.add(value*family.scale, family.label, column.Subject)
			}
		}
	}
	p.family("throttled_seconds_total", "counter", "Time throttled, by each indicator that the board has.")
	for i, column := range s.channels.Columns {
		if column.Role == trace.RoleThrottle && s.columns[i].value.get() >= 0 {
			p.add(s.columns[i].total.get(), "indicator", column.Name, "cause", column.Subject)
		}
	}
}
