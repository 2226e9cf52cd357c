package headless

import (
	"fmt"
	"strings"

	"edgesoak/internal/format/human"
	"edgesoak/internal/format/usertext"
)

// Status is what a run tells about itself. What is not known is nil.
type Status struct {
	Folder string `json:"folder"`
	// Search names the run that a search is at. Folder is then the search's.
	Search string `json:"search,omitempty"`
	// Phase is a word or two for people: "starting", "idle", "running", "analysing".
	Phase     string `json:"phase"`
	Group     string `json:"group"`
	Simulated bool   `json:"simulated"`
	// GroupNumber counts from 1, among the Groups that take a turn in the run.
	GroupNumber int `json:"group_number,omitempty"`
	Groups      int `json:"groups,omitempty"`
	// RunLeftS is a guess of the time until the last group ends.
	RunLeftS *float64 `json:"run_time_left_s"`
	// Done counts the group's finished requests. Total is 0 in a timed group.
	Done   int `json:"done"`
	Total  int `json:"total"`
	Failed int `json:"failed"`
	// LeftS is the time left in the group, as far as it can be told.
	LeftS                *float64 `json:"time_left_s"`
	TTFTMS               *float64 `json:"ttft_ms"`
	Watts                *float64 `json:"system_power_w"`
	TemperatureC         *float64 `json:"temperature_c"`
	MemoryAvailableBytes *float64 `json:"memory_available_bytes"`
	WrittenBytes         int64    `json:"written_bytes"`

	// The session fills in the rest.
	Running       bool    `json:"running"`
	Stopping      bool    `json:"stopping"`
	PID           int     `json:"pid"`
	ElapsedS      float64 `json:"elapsed_s"`
	DiskFreeBytes *int64  `json:"disk_free_bytes"`
	Trends        *Trends `json:"trends,omitempty"`
	// Ended is false in a run that is gone without a word: killed, or crashed.
	Ended   bool   `json:"ended"`
	Verdict string `json:"verdict,omitempty"`
	Error   string `json:"error,omitempty"`

	// elsewhere counts the runs on simulated boards, when none was named.
	elsewhere int
}

// Text lays a status out for a terminal.
func (s Status) Text() string {
	var text strings.Builder
	row := func(label string, parts ...string) {
		if value := joinKnown(parts); value != "" {
			fmt.Fprintf(&text, "%-9s %s\n", label, usertext.SafeLine(value))
		}
	}
	simulated := onlyIf(s.Simulated, "SIMULATED")
	if !s.Running {
		text.WriteString("No run is in progress.\n")
		if s.elsewhere > 0 {
			fmt.Fprintf(&text, "But simulated boards have %d: name one with its --sysroot.\n", s.elsewhere)
		}
		row("last run", s.Folder)
		row("verdict", s.Verdict, onlyIf(s.Verdict != "", simulated))
		if !s.Ended && s.PID != 0 {
			row("ended", "killed or crashed; 'edgesoak report' reads what it recorded")
			row("got to", onlyIf(s.Group != "", fmt.Sprintf("group %s, %d requests", s.Group, s.Done)), simulated)
		}
		row("error", s.Error)
		return text.String()
	}
	row("run", s.Folder, simulated)
	row("search", s.Search)
	row("state", s.Phase, onlyIf(s.Stopping, "stopping"), human.Duration(1000*s.ElapsedS)+" so far", fmt.Sprintf("pid %d", s.PID))
	progress := fmt.Sprintf("%d requests", s.Done)
	if s.Total > 0 {
		progress = fmt.Sprintf("%d of %d requests", s.Done, s.Total)
	}
	left := ""
	if s.LeftS != nil {
		left = "about " + human.Duration(1000*max(*s.LeftS, 0)) + " left"
	}
	if s.Group != "" {
		row("group", s.Group, progress, onlyIf(s.Failed > 0, fmt.Sprintf("%d failed", s.Failed)), left)
	} else {
		row("time", left)
	}
	if s.RunLeftS != nil {
		row("in all", "about "+human.Duration(1000**s.RunLeftS)+" left")
	}
	row("latest", figure("TTFT %.0f ms", s.TTFTMS), figure("%.1f W", s.Watts), figure("%.1f °C", s.TemperatureC))
	if s.MemoryAvailableBytes != nil {
		row("memory", human.Bytes(*s.MemoryAvailableBytes)+" available")
	}
	if s.DiskFreeBytes != nil {
		row("disk", human.Bytes(float64(s.WrittenBytes))+" written", human.Bytes(float64(*s.DiskFreeBytes))+" free")
	}
	return text.String()
}

func joinKnown(parts []string) string {
	var known []string
	for _, part := range parts {
		if part != "" {
			known = append(known, part)
		}
	}
	return strings.Join(known, ", ")
}

func onlyIf(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func figure(format string, value *float64) string {
	if value == nil {
		return ""
	}
	return fmt.Sprintf(format, *value)
}
