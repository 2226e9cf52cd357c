package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/report/layout"
	"edgesoak/trace"
)

// finding is one reason for a verdict, with the criterion behind it, if there is one.
type finding struct {
	layout.Item
	criterion summary.Criterion
}

// Why says why a run was rejected or is inconclusive, the likeliest cause first.
// Each item's Then is what to do about it. Other runs have none.
func Why(s *summary.Summary) (list layout.List) {
	for _, f := range reasons(s) {
		list = append(list, f.Item)
	}
	return list
}

func reasons(s *summary.Summary) (all []finding) {
	listed, _ := listedCriteria(s)
	// A death or a stop explains the failed requests and slow replies that follow from it.
	slices.SortStableFunc(listed, func(a, b summary.Criterion) int { return causeOrder(a) - causeOrder(b) })
	for _, c := range listed {
		if c.Result == summary.Fail {
			all = append(all, finding{whyFailed(s, c), c})
		}
	}
	if !s.Complete && s.Record.EndReason != "max_temperature" && (s.Reset == nil || !s.Reset.Rejects()) {
		all = append(all, finding{Item: whyUnfinished(s)})
	}
	for _, c := range listed {
		// Those that an early end left open are settled by running again.
		if g := s.Group(c.Group); c.Result == summary.Undecided && (s.Complete || g != nil && g.State == summary.StateDone) {
			all = append(all, finding{whyUndecided(s, c), c})
		}
	}
	return all
}

func causeOrder(c summary.Criterion) int {
	switch {
	case c.Metric == "oom_kills":
		return 0
	case c.Implicit && c.Group == summary.WholeRun, c.Metric == "engine_exits":
		return 1
	case strings.HasSuffix(c.Metric, "_failures"):
		return 2
	case !c.Implicit:
		return 3
	}
	return 4
}

// implicitFailures put into words the criteria that are no metric. Their reasons have the details.
var implicitFailures = map[string]struct{ what, next string }{
	"max_temperature_c":    {"The board reached the temperature at which a run stops", "Improve the cooling, or use a lower power mode."},
	"warmup_failures":      {"A warm-up request failed", "Start the server by hand, and send it that request."},
	"cold_launch_failures": {"The server did not start from cold", "Start the server by hand with the command under 'commands' in manifest.json, and read what it prints."},
	"restart_failures":     {"The server did not start again after it died", "Start the server by hand with the command under 'commands' in manifest.json, and read what it prints."},
	"tool_failures":        {"The engine's own tool failed", "Run the tool by hand with the same model, and read what it prints."},
}

func whyFailed(s *summary.Summary, c summary.Criterion) layout.Item {
	item := layout.Item{Tone: layout.Bad, Text: sentence(CriterionWords(c)), Then: cmp.Or(advice(c.Metric), "Remove the cause, and run again.")}
	words, implicit := implicitFailures[c.Metric]
	switch g := s.Group(c.Group); {
	case c.Metric == "resets":
		return whyCut(s)
	case implicit:
		item.Text, item.Then = sentence(words.what+labelled(" in ", c.Group, "")+labelled(": ", human.Clip(c.Reason, maxMessage), "")), words.next
	case c.Metric == "engine_exits" && c.Value != nil:
		item.Text = "A server died " + howOften(int(*c.Value)) + labelled(" in ", c.Group, "") + "."
		item.Then = "Read its last output (all of it is in engine.log.zst), then try another build of the server, or a smaller context."
	case c.Metric == "oom_kills" && c.Value != nil:
		item.Text = "The kernel ran out of memory and killed a process " + howOften(int(*c.Value)) + labelled(" in ", c.Group, "") + "."
	case g != nil && g.Success < g.Attempts-g.Abandoned && (c.Metric == "failure_rate" || c.Metric == "success"):
		item.Text, item.Then = failedRequests(g)
		if !c.Implicit {
			item.Text = sentence(CriterionWords(c)) + " " + item.Text
		}
	case c.Implicit && c.Reason != "":
		item.Text = capital(sentence(c.Reason))
	default:
		if lead := leadFor(s, c); lead != nil {
			item.Text += " The record shows a pattern: " + sentence(lead.Pattern)
			item.Then = sentence(lead.Next)
		}
	}
	return item
}

func howOften(n int) string {
	if n == 1 {
		return "once"
	}
	return strconv.Itoa(n) + " times"
}

// leadFor returns a lead that would explain a failed criterion, or nil.
func leadFor(s *summary.Summary, c summary.Criterion) *summary.Lead {
	pace := []string{"tpot_", "max_gap_ms", "latency_", "_per_s"}
	waits := append([]string{"ttft_", "first_visible_ms", "attainment", "dropped"}, pace...)
	explains := map[string][]string{
		"slow_first_token": {"ttft_ms"}, "clocks_fall": pace, "swap_rises": pace, "weights_reread": waits, "concurrency": waits, "product_path": waits,
	}
	for i, lead := range s.Leads {
		if lead.Group == c.Group && slices.ContainsFunc(explains[lead.Code], func(part string) bool { return strings.Contains(c.Metric, part) }) {
			return &s.Leads[i]
		}
	}
	return nil
}

// failedRequests counts a group's failures by kind, and advises on the commonest.
func failedRequests(g *summary.Group) (text, next string) {
	kinds := failureCounts(g)
	slices.SortStableFunc(kinds, func(a, b named[int]) int { return b.value - a.value })
	var parts []string
	for _, kind := range kinds {
		parts = append(parts, fmt.Sprintf("%d with %s", kind.value, words(kind.name)))
	}
	text = fmt.Sprintf("In %s, %d of %d requests failed%s.", g.Name, g.Attempts-g.Abandoned-g.Success, g.Attempts-g.Abandoned, labelled(": ", human.Some(parts, 3), ""))
	var commonest string
	if len(kinds) > 0 {
		commonest = kinds[0].name
	}
	switch {
	case commonest == "http 503" || commonest == "http 429":
		next = "The server turned them away as busy or not ready. Lower the load, or give it more slots or a longer queue."
	case commonest == "http 401" || commonest == "http 403":
		next = "The server refused the key. Check the engine's API key."
	case strings.HasPrefix(commonest, "http 4"):
		next = "The server refused the request itself. Read its message under Failures: a prompt longer than the context is the usual cause."
	case commonest == string(trace.StatusTimeout):
		next = "Lower the load or shorten the prompts. Raise the group's timeout only if users would wait that long."
	case commonest == string(trace.ErrorOOMKill):
		next = advice("oom_kills")
	case commonest == string(trace.ErrorEngineExit):
		next = "Find why the server died: its output is in engine.log.zst."
	case commonest == string(trace.ErrorTransport):
		next = "The connection broke or was refused. Check that the server stayed up, and anything that stands in front of it."
	}
	return text, cmp.Or(next, advice("failure_rate"))
}

func whyUnfinished(s *summary.Summary) layout.Item {
	if s.Reset != nil || s.Record.Killed {
		return whyCut(s)
	}
	note := strings.TrimPrefix(s.VerdictNote, summary.EngineOnly+"; ")
	next := map[string]string{
		"":               "If it is still going, wait: 'edgesoak status' says how long. If this is a copy, fetch it again. If it was cut off, 'sudo edgesoak resume' on the board tells why.",
		"done":           "Fetch the folder again, and check it with 'edgesoak verify'.",
		"stopped":        "Run the plan again and let it finish. With --detach it goes on after you log out.",
		"setup_failed":   "Mend what the message names, check with 'edgesoak doctor PLAN', and run again.",
		"no_temperature": "Check the temperature sensor with 'edgesoak doctor PLAN', and run again.",
		"disk":           "Free space or choose another disk with --out, and run again.",
	}[s.Record.EndReason]
	return layout.Item{Tone: layout.Doubt, Text: capital(sentence(note)), Then: cmp.Or(next, "Mend what the message names, and run again.")}
}

func whyUndecided(s *summary.Summary, c summary.Criterion) layout.Item {
	reason, next := c.Reason, "Supply what is missing or drop the criterion, check with 'edgesoak doctor PLAN', and run again."
	says := func(words string) bool { return strings.Contains(c.Reason, words) }
	voided := s.Group(c.Group) != nil && len(s.Group(c.Group).Voided) > 0 && !says("edgesoak itself")
	switch own := strings.LastIndex(c.Reason, "; "); {
	case voided && says("server's cache"):
		next = advice("cache.hits")
	case voided:
		next = "Remove that cause, so that " + c.Group + " runs as the plan declares, and run again."
	case says("no steady window"):
		next = "Give " + c.Group + " a longer duration, so that the board can settle."
	case says("did not mark") || says("marked no"):
		next = "Make the product report it with 'edgesoak mark', and run again."
	case own >= 0: // such a reason ends with its own remedy
		reason, next = c.Reason[:own], capital(sentence(c.Reason[own+2:]))
	case c.Value != nil && c.N != nil && *c.N < c.MinSamples:
		next = fmt.Sprintf("Give %s more requests or more time, so that at least %d count.", c.Group, c.MinSamples)
	case says("clipped"):
		next = "Give the meter a wider range, such as a smaller shunt, and run again."
	case says("cover"):
		next = "Check the meter's or sensor's connection (the warnings say when it was lost), and run again."
	case says("behind its schedule"):
		next = advice("lateness_ms.max")
	case says("no request succeeded"):
		next = advice("failure_rate")
	}
	return layout.Item{Tone: layout.Doubt, Text: sentence(joinKnown(" ", c.Group, c.Metric) + " could not be judged" + labelled(": ", reason, "")), Then: next}
}
