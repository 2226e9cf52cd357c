package plan

import (
	"time"

	"edgesoak/internal/format/human"
	"edgesoak/internal/plan/workload"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// readCancel reads the rule by which users give up. It comes after the group's timeout and start.
func (d *declared) readCancel() {
	t := d.t.table("cancel")
	if !t.present() {
		return
	}
	share, after := t.optionalNumber("share", 0.0001, 100), t.duration("after", 0, time.Millisecond, 24*time.Hour)
	t.finish()
	t.need("share", "0.2")
	t.need("after", `"2s"`)
	switch timeout := trace.Duration(d.TimeoutMS); {
	case share == nil:
	case *share > 1:
		t.fault("share", "share runs from 0 to 1, so %v %% is written %v", *share, *share/100)
	case after >= timeout:
		t.fault("after", "a request times out after %s, before its user would give up; make after shorter, or raise timeout", human.Time(timeout))
	case d.Range != nil && *share > 0.5:
		t.fault("share", "abandoned requests count neither for nor against a step, so a range needs a share of at most 0.5")
	case d.Cold:
		d.t.fault("cancel", "cancel does not apply to a cold group, which times each start up to its answer")
	default:
		d.Cancel = &manifest.Cancel{Share: *share, AfterMS: trace.Millis(after)}
	}
}

// openLoop reports whether arrivals follow a schedule.
func (d *declared) openLoop() bool { return d.t.has("rate") || d.Arrival == manifest.ArrivalReplay }

// opener names what makes the loop an open one.
func (d *declared) opener() string {
	if d.Arrival == manifest.ArrivalReplay {
		return "a replay"
	}
	return "rate"
}

// settleReplay checks that each prompt of a replay has a time. The group's Rate
// becomes their mean rate, and it ends with the last of them at the latest.
func (l *loader) settleReplay(d *declared, prompts workload.Selection) {
	t, file := d.t, l.plan.Inputs.Prompts
	t.refuse(`cannot go with arrival = "replay", which sends each prompt once, at its own at_s`, "rate", "mix", "order", "input_tokens")
	if d.Cache == manifest.CacheHit {
		t.fault("cache", `cache = "hit" sends one prompt again and again, so it cannot go with arrival = "replay"`)
	}
	d.Order, d.Rate = "", 1
	if prompts.Len() == 0 || file == nil && prompts.FromFile || t.has("input_tokens") {
		return // that has been reported
	}
	if !prompts.FromFile {
		t.fault("arrival", `a replay needs a prompt file with an "at_s" on each line, and decision files have no times; give a rate instead`)
		return
	}
	var lastS float64
	requests := 0
	for prompt := range prompts.All() {
		if !prompt.HasTime() {
			l.fault(place{file: file.Path, line: int(prompt.Line)},
				`group %s is a replay, and this prompt has no time; add "at_s", its seconds from the group's start, `+
					`or pick the timed prompts with classes`, d.Name)
			return
		}
		lastS, requests = max(lastS, prompt.AtS), requests+max(int(prompt.Turns), 1)
	}
	d.Rate = float64(prompts.Len()) / max(lastS, 0.001)
	switch {
	case d.Requests > requests:
		t.fault("requests", "a replay sends each prompt once, which makes %d requests; leave requests out", requests)
	case d.Steady != nil && d.DurationMS > 1.1*lastS*1000:
		t.fault("duration", "the replay ends with its last prompt, after %s, and is not repeated; shorten duration, or record a longer one",
			human.Duration(lastS*1000))
	}
	d.replayRequests = requests
}
