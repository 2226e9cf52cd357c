package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report/layout"
	"edgesoak/trace"
)

// maxMessage bounds what is shown of a server's or product's text; the record has it all.
const maxMessage = 240

// failureKind names how a request failed, as the summary counts it.
func failureKind(status trace.Status, code trace.ErrorCode, httpStatus int) string {
	if code == trace.ErrorHTTP && httpStatus != 0 {
		return "http " + strconv.Itoa(httpStatus)
	}
	if status == trace.StatusError && code != "" {
		return string(code)
	}
	return string(status)
}

func failureCounts(g *summary.Group) []named[int] {
	counts := map[string]int{string(trace.StatusTimeout): g.Timeout, string(trace.StatusCancelled): g.Cancelled}
	for code, n := range g.Errors {
		counts[code] += n
	}
	for status, n := range g.HTTPErrors {
		counts["http "+status] += n
		counts[string(trace.ErrorHTTP)] -= n
	}
	return slices.DeleteFunc(entries(counts), func(kind named[int]) bool { return kind.value <= 0 })
}

// failures counts each group's failures by kind, with the first message of each.
func (r *run) failures() layout.Table {
	type key struct{ group, kind string }
	type row struct {
		key
		n, of int
	}
	var rows []row
	wanted := map[key]bool{}
	// A repeat's counts are those of its parts.
	for _, g := range r.started(func(g *summary.Group) bool { return g.Role != string(manifest.RoleRepeat) }) {
		for _, kind := range failureCounts(g) {
			rows = append(rows, row{key{g.Name, kind.name}, kind.value, g.Attempts - g.Abandoned})
			if kind.name != string(trace.ErrorInterrupted) { // those have no line in the record
				wanted[key{g.Name, kind.name}] = true
			}
		}
	}
	messages := map[key]string{}
	if len(wanted) > 0 {
		for request := range r.record.Requests() {
			if k := (key{request.Group, failureKind(request.Status, request.ErrorCode, request.HTTPStatus)}); wanted[k] && !request.Abandoned {
				messages[k] = human.Clip(request.Error, maxMessage)
				if delete(wanted, k); len(wanted) == 0 {
					break
				}
			}
		}
	}
	return tabulate(rows, label("group", func(x row) string { return x.group }), label("cause", func(x row) string { return x.kind }),
		number("count", func(x row) string { return fmt.Sprintf("%d of %d", x.n, x.of) }),
		number("share", func(x row) string { return human.Percent(float64(x.n) / float64(x.of)) }),
		prose("first message", func(x row) string {
			if x.kind == string(trace.ErrorInterrupted) {
				return "still open where the record ends"
			}
			return messages[x.key]
		}),
	)
}

func (r *run) oomKills() (list layout.List) {
	const shown = 5
	for _, kill := range r.OOMKills[:min(len(r.OOMKills), shown)] {
		var lost, models []string
		for _, request := range kill.Requests {
			lost = append(lost,
				request.RequestID+" ("+joinKnown(", ", "prompt "+request.PromptID, labelled("", count(request.InputTokens), " tokens"))+")")
		}
		for _, model := range entries(kill.ModelBytes) {
			models = append(models, "model of "+model.name+" "+human.Bytes(float64(model.value)))
		}
		list = append(list, layout.Item{
			Label: "OOM kill at " + human.Clock(kill.ElapsedMS) + labelled(" in ", kill.Group, ""),
			Tone:  layout.Bad, Moment: instant("OOM kill", kill.ElapsedMS),
			Text: cmp.Or(kill.Process, "a process") + labelled(" (pid ", some(kill.PID), ")") + labelled(", ending ", strings.Join(lost, ", "), "") +
				labelled(". Just before: ", joinKnown(", ", append(models, moment(kill.Before))...), "") + ".",
		})
	}
	if more := len(r.OOMKills) - shown; more > 0 {
		list = append(list, layout.Item{Tone: layout.Bad, Text: fmt.Sprintf("%d more, under oom_events in the JSON report.", more)})
	}
	return list
}
