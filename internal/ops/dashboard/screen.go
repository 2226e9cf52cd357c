// Package dashboard is the screen of "edgesoak status --watch".
package dashboard

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/format/usertext"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/report"
	"edgesoak/internal/run/headless"
	"edgesoak/trace"
)

// The screen leaves the last row of an 80 by 24 terminal to the cursor.
const width, height = 80, 23

// SoFar is what the run's folder showed a while ago.
type SoFar struct {
	Test     manifest.Test
	Criteria []summary.Criterion
	Read     time.Time
}

// Screen lays out a run in progress. soFar is nil until the folder has been read.
func Screen(status headless.Status, soFar *SoFar, now time.Time) string {
	lines := strings.Split(strings.TrimSuffix(status.Text(), "\n"), "\n")
	if soFar != nil {
		lines = append(lines, laterGroups(soFar.Test, status.Group)...)
	}
	lines = append(lines, trendLines(status.Trends)...)
	if soFar != nil {
		lines = append(lines, criterionLines(soFar, now, height-len(lines))...)
	}
	for i, line := range lines {
		lines[i] = fit(usertext.SafeLine(line))
	}
	return strings.Join(lines, "\n") + "\n"
}

// fit shortens a line in its middle, since both the label and the end of a path matter.
func fit(line string) string {
	const head = 30
	if letters := []rune(line); len(letters) > width {
		return string(letters[:head]) + "…" + string(letters[len(letters)-(width-head-1):])
	}
	return line
}

func laterGroups(test manifest.Test, current string) []string {
	at := slices.IndexFunc(test.Groups, func(g manifest.Group) bool { return g.Name == current })
	if at < 0 {
		return nil
	}
	var timed time.Duration
	groups, untimed := 0, 0
	for _, group := range test.Groups[at+1:] {
		if group.Role == manifest.RolePart || group.Role == manifest.RoleCompanion {
			continue
		}
		if groups++; group.DurationMS == 0 || group.Requests > 0 || group.Role == manifest.RoleRange ||
			group.Steady != nil && group.Steady.HoldMS > 0 {
			untimed++
		} else {
			timed += trace.Duration(group.DurationMS)
		}
	}
	text := "no more groups"
	if groups > 0 {
		text = fmt.Sprintf("%d more %s", groups, map[bool]string{true: "group", false: "groups"}[groups == 1])
	}
	if timed > 0 {
		text += fmt.Sprintf(", %s %s", map[bool]string{true: "about", false: "more than"}[untimed == 0], human.Time(timed.Round(time.Second)))
	}
	return []string{fmt.Sprintf("%-9s %s", "then", text)}
}

func trendLines(trends *headless.Trends) (lines []string) {
	if trends == nil {
		return nil
	}
	for _, trend := range []struct {
		label, unit string
		points      []*float64
	}{{"TTFT", "ms", trends.TTFTMS}, {"power", "W", trends.Watts}, {"heat", "°C", trends.TemperatureC}} {
		if bars, low, high := sparkline(trend.points); low <= high {
			lines = append(lines, fmt.Sprintf("%-5s %-*s %s-%s %s", trend.label, headless.TrendPoints,
				bars, human.Figure(low), human.Figure(high), trend.unit))
		}
	}
	if lines == nil {
		return nil
	}
	span := time.Duration(trends.StepS*float64(len(trends.Watts))) * time.Second
	return append([]string{"", fmt.Sprintf("The last %s, each from its lowest to its highest", human.Time(span))}, lines...)
}

// sparkline leaves a gap where there is no value. With none at all, low is above high.
func sparkline(points []*float64) (bars string, low, high float64) {
	levels := []rune("▁▂▃▄▅▆▇█")
	low, high = math.Inf(1), math.Inf(-1)
	for _, point := range points {
		if point != nil {
			low, high = min(low, *point), max(high, *point)
		}
	}
	// Noise of a few percent must not fill the whole height.
	scale := max(high-low, math.Abs(high)/10, math.SmallestNonzeroFloat64)
	line := []rune(strings.Repeat(" ", len(points)))
	for i, point := range points {
		if point != nil {
			line[i] = levels[int(math.Round((*point-low)/scale*float64(len(levels)-1)))]
		}
	}
	return string(line), low, high
}

// criterionLines puts the limits that are broken first, then those that have a figure.
func criterionLines(soFar *SoFar, now time.Time, room int) []string {
	var broken, kept, waiting []string
	for _, c := range soFar.Criteria {
		margin, bound := report.Margin(c)
		name := fmt.Sprintf("%-36s ", strings.TrimSpace(c.Group+" "+c.Metric))
		switch {
		case c.Implicit && c.Result != summary.Fail:
		case c.Implicit:
			broken = append(broken, "! "+name+c.Reason)
		case c.Value == nil:
			waiting = append(waiting, "  "+name+"no figure yet")
		case margin < 0 && c.Result == summary.Undecided: // such as a count that is still growing
			kept = append(kept, "  "+name+report.Amount(c.Metric, *c.Value)+", undecided; the limit is "+report.Amount(c.Metric, bound))
		case margin < 0:
			broken = append(broken, "! "+name+report.Amount(c.Metric, *c.Value)+", past the limit of "+report.Amount(c.Metric, bound))
		default:
			kept = append(kept, "  "+name+report.Amount(c.Metric, *c.Value)+", within "+report.Amount(c.Metric, bound))
		}
	}
	lines := slices.Concat(broken, kept, waiting)
	if len(lines) == 0 {
		return nil
	}
	if room = max(room-2, 1); len(lines) > room {
		lines = append(lines[:room-1], fmt.Sprintf("  and %d more", len(lines)-room+1))
	}
	return append([]string{
		"", fmt.Sprintf("Criteria so far, read %s ago. This is not the verdict.", human.Time(now.Sub(soFar.Read).Round(time.Second))),
	}, lines...)
}
