package analysis

import (
	"cmp"
	"slices"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/event"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// voids is the row of a condition that the run saw broken. No figure of that group can pass.
func voids(code, when, remedy string) detector {
	return blocks(code, everything, when, remedy)
}

// blocks is the row of a warning that the run records, and that can make figures look better.
func blocks(code string, weakens evidence, when, remedy string) detector {
	return detector{code: code, effect: summary.BlocksPass, weakens: weakens, looks: atRun, when: when, remedy: remedy}
}

// notes is the row of a warning that the run records, and that makes no figure look better.
func notes(code, when, remedy string) detector {
	return detector{code: code, effect: summary.Note, looks: atRun, when: when, remedy: remedy}
}

const remedyResident = "Use a resident product, which gets the whole request on its input."

// recordedDetectors take up the warning and void events that the run itself recorded, by their code.
var recordedDetectors = []detector{
	voids("model_unloaded", "a warm group's model was not loaded throughout", "See that no other client uses the server, and run again."),
	voids("prompt_cut", "the server left out a part of a prompt", "Give the server a longer context, or shorten the prompts."),
	voids("not_cold", "a cold group's server could not be stopped or unloaded", "See that no other client uses the server, and run again."),
	voids("not_resident",
		"another server was meant to keep its model loaded during the group, and did not",
		"Read that server's log, and free memory for it."),
	voids("background_died", "a background task did not run throughout", "Run the task by hand, and mend what ends it."),
	voids("input_changed", "a file of a prompt changed or went away", "Leave the prompts' files alone during a run, and run again."),
	blocks("drop_caches", slices.Concat(speed, meters), "the model stayed in the page cache, although the plan asks for `drop_caches`",
		"Keep the model on a disk, and stop whatever else has it open; or leave out drop_caches."),
	blocks("conversation_cached", slices.Concat(speed, meters),
		"the plan declares a miss, and a turn found an earlier play of its conversation in the cache",
		"Give the group more conversations than the server has slots."),
	blocks("history_exceeds_context", slices.Concat(speed, meters),
		"a conversation outgrew the context, so the server refused, dropped or cut some of it",
		"Give each slot a larger context, or use fewer turns or a lower max_tokens."),
	blocks("inline_reasoning", evidence{metrics.Timing, metrics.Answers},
		"the run was recorded by an earlier version, which timed reasoning in `<think>` tags as if it were the answer",
		"Run the plan again with this version."),
	blocks("request_lost", evidence{metrics.Work}, "a request could not be written to the record",
		"Run again, and report the message as a bug."),
	blocks("throttling_unseen", evidence{metrics.SensorThrottle}, "throttling by the firmware could not be read",
		"Mend what the message names, or bound temperature_c.max and frequency_mhz.min."),
	blocks("meter_near_ceiling", meters, "a meter read over 80 % of its range, where its averaging can hide clipped peaks", remedyRange),
	notes("meter_slow",
		"a meter's readings often come more than 1.75 periods apart. `coverage` shows how much is lost",
		"Set the meter's interval to its real rate."),
	notes("server_not_tracked", "the process that serves was not found, so its memory is null",
		"Run edgesoak as the server's user, or as root."),
	notes("server_left_running", "a server or its container could not be ended",
		"End it by hand, and give the engine a stop command that does so."),
	blocks("cut_unchecked", slices.Concat(speed, meters), "a server that gives no token counts may have cut a long prompt",
		"Set context_tokens in the engine to the length of the server's context, and keep the prompts within it."),
	notes("server_stuck", "a server stayed busy after a request had ended", "Read the server's log at that time."),
	notes("other_model", "the server holds another model, which adds to its memory", "Unload it, unless the product needs it."),
	notes("models_not_restored", "a server's models could not be put back after the run", "Load them again by hand."),
	notes("board_not_restored", "the board's settings could not be put back after the run", "Run 'sudo edgesoak resume'."),
	notes("engine_setup", "a server's set-up may not be what the plan means", "Check the engine's settings with 'edgesoak doctor PLAN'."),
	notes("tool_settings", "the engine's tool has other settings or another build than the server", "Set the tool's flags with tool_args."),
	notes("prompt_file", "a prompt file has something doubtful", "Check the line that the message names."),
	notes("prompt_exceeds_context", "a prompt cannot fit a slot, so it will fail or be cut", "Give the server a longer context."),
	notes("product_unkillable", "a process of the product outlived SIGKILL", "Look in the kernel's log for a hung driver."),
	notes("product_output", "a resident product wrote lines that are not in the protocol", "Have it write its log to standard error."),
	notes("command_failed", "the command of `edgesoak record` failed", "Run the command by hand, and read what it prints."),
	notes("no_temperature", "the temperature was lost, which ends a run that has a limit on it", remedySensor),
	{
		code: "product_fields", effect: summary.BlocksPass, weakens: evidence{metrics.Work}, looks: atGroup, find: ofProduct("product_fields"),
		when: "the product did not get a request's fields", remedy: remedyResident,
	}, {
		code: "product_messages", effect: summary.BlocksPass, weakens: evidence{metrics.Work},
		looks: atGroup, find: ofProduct("product_messages"),
		when: "the product got only the last message of a request", remedy: remedyResident,
	}, {
		code: "product_left_processes", effect: summary.BlocksPass, weakens: slices.Concat(heat, meters), looks: atGroup,
		find: ofProduct("product_left_processes"), when: "the product left processes running, which were killed before they had done their work",
		remedy: "Have the product wait for all that it starts, or make it resident.",
	}, {
		code: "malformed_marks", effect: summary.BlocksPass, weakens: evidence{metrics.Marks}, looks: atRun, find: marksLeftOut,
		when: "some marks could not be used. It is only a note if there are at most 5 such marks for every 100 of the product's " +
			"requests",
		remedy: "Mend the mark that the message shows.",
	}, {
		code: "group_voided", effect: summary.BlocksPass, weakens: everything, looks: atRun, find: unknownCodes(trace.EventVoid),
		when: "the run recorded a void whose code this version does not know", remedy: "Remove that cause, and run again.",
	}, {
		code: "warning", effect: summary.Note, looks: atRun, find: unknownCodes(trace.EventWarning),
		when: "the run recorded a warning whose code this version does not know; it keeps that code", remedy: "Mend what the message names.",
	},
}

// recordedEvents returns the run's warnings and voids with a code.
func (a *analyser) recordedEvents(code string) []trace.Event {
	return filter(slices.Concat(a.journal.rare[trace.EventVoid], a.journal.rare[trace.EventWarning]),
		func(e trace.Event) bool { return e.Reason == code })
}

func (a *analyser) recorded(code string) (found findings) {
	for _, e := range a.recordedEvents(code) {
		f := summary.Finding{Group: e.Group, Message: cmp.Or(e.Message, code)}
		if slices.ContainsFunc(a.meters, func(m *meter) bool { return m.Name == e.Source }) {
			f.About = e.Source
		}
		found = append(found, f)
	}
	return found
}

func unknownCodes(kind trace.EventKind) func(*analyser, target) findings {
	return func(a *analyser, _ target) (found findings) {
		for _, e := range filter(a.journal.rare[kind], func(e trace.Event) bool { return a.row(e.Reason) == nil }) {
			f := summary.Finding{Group: e.Group, Message: cmp.Or(e.Message, e.Reason, "a declared condition did not hold")}
			if kind == trace.EventWarning {
				f.Code = e.Reason
			}
			found = append(found, f)
		}
		return found
	}
}

// ofProduct gives a warning to each group that goes through the product, since the run records only its first time.
func ofProduct(code string) func(*analyser, target) findings {
	return func(a *analyser, t target) findings {
		if t.figures.Via != manifest.ViaProduct {
			return nil
		}
		return a.recorded(code)
	}
}

func marksLeftOut(a *analyser, _ target) (found findings) {
	for _, e := range a.recordedEvents("malformed_marks") {
		tolerated := (1 - summary.MinCoverage) * float64(a.Requests.Count(func(r *Request) bool { return r.ViaProduct }))
		found = append(found, saw("%s", e.Message).noteIf(event.Read[event.Warning](e).Marks <= tolerated)...)
	}
	return found
}

// eachEvent makes a detector that words each event of a kind, if it has the reason. An empty reason is any.
func eachEvent(kind trace.EventKind, reason string, words func(e trace.Event, after string) findings) func(*analyser, target) findings {
	return func(a *analyser, _ target) (found findings) {
		for _, e := range filter(a.journal.rare[kind], func(e trace.Event) bool { return reason == "" || e.Reason == reason }) {
			found = append(found, words(e, human.Duration(e.ElapsedMS)).in(cmp.Or(e.Group, a.groupAt(e.ElapsedMS)))...)
		}
		return found
	}
}

func detail(e trace.Event) string {
	if e.Message == "" {
		return ""
	}
	return ": " + e.Message
}
