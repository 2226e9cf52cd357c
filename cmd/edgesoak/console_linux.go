package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"edgesoak/internal/format/human"
	"edgesoak/internal/format/usertext"
	"edgesoak/internal/run/headless"
)

// console shows a run's messages and progress on stderr. It writes from a
// goroutine of its own: a stalled SSH link or a Ctrl-S must not stall the run.
type console struct {
	updates chan func()
	out     io.Writer
	live    bool
	// These belong to the goroutine.
	shown string // the live line
	stage string // the last one printed, where there is no live line
}

func newConsole() *console {
	c := &console{updates: make(chan func(), 256), out: os.Stderr, live: redraws(os.Stderr)}
	go func() {
		for update := range c.updates {
			update()
		}
	}()
	return c
}

// post drops an update that would have to wait. The record has it all.
func (c *console) post(update func()) {
	select {
	case c.updates <- update:
	default:
	}
}

func (c *console) say(message string) {
	c.post(func() {
		line := c.shown
		c.draw("")
		fmt.Fprintln(c.out, usertext.SafeLines(message))
		c.draw(line)
	})
}

func (c *console) progress(status headless.Status) {
	c.post(func() {
		if c.live {
			c.draw(progressLine(status))
		} else if stage := stageOf(status); stage != c.stage && status.Search == "" { // a search says a line for each run
			c.stage = stage
			fmt.Fprintln(c.out, stage)
		}
	})
}

// clear takes the live line away, and waits a little for all that was posted.
func (c *console) clear() {
	done := make(chan struct{})
	c.post(func() {
		c.draw("")
		close(done)
	})
	select {
	case <-done:
	case <-time.After(2 * time.Second):
	}
}

func (c *console) draw(line string) {
	if line == c.shown {
		return
	}
	c.shown = line
	// A line that wraps could not be drawn over.
	if size, err := unix.IoctlGetWinsize(unix.Stderr, unix.TIOCGWINSZ); err == nil && size.Col > 0 {
		runes := []rune(line)
		line = string(runes[:min(len(runes), int(size.Col)-1)])
	}
	fmt.Fprint(c.out, "\r\x1b[K", line)
}

func stageOf(status headless.Status) string {
	if status.Group == "" {
		return status.Phase
	}
	return "group " + status.Group + ": " + status.Phase
}

// timeLeft gives the time of the present phase, and that of the whole run if it is longer.
func timeLeft(status headless.Status) string {
	words := func(seconds float64) string {
		if seconds < 59.5 {
			return fmt.Sprintf("%.0f s", seconds)
		}
		return human.Duration(1000 * seconds)
	}
	switch phase, run := status.LeftS, status.RunLeftS; {
	case phase != nil && run != nil && *run > *phase:
		return words(*phase) + " left, about " + words(*run) + " in all"
	case phase != nil:
		return words(*phase) + " left"
	case run != nil:
		return "about " + words(*run) + " left in all"
	}
	return ""
}

func progressLine(status headless.Status) string {
	if status.Group != "" && status.Groups > 1 {
		status.Group += fmt.Sprintf(" (%d of %d)", status.GroupNumber, status.Groups)
	}
	parts := []string{stageOf(status)}
	if status.Simulated {
		parts[0] = "SIMULATED  " + parts[0]
	}
	switch {
	case status.Total > 0:
		parts = append(parts, fmt.Sprintf("%d/%d", status.Done, status.Total))
	case status.Done > 0:
		parts = append(parts, fmt.Sprintf("%d done", status.Done))
	}
	if status.Failed > 0 {
		parts = append(parts, fmt.Sprintf("%d failed", status.Failed))
	}
	if left := timeLeft(status); left != "" {
		parts = append(parts, left)
	}
	for _, figure := range []struct {
		format string
		value  *float64
	}{{"TTFT %.0f ms", status.TTFTMS}, {"%.1f °C", status.TemperatureC}, {"%.1f W", status.Watts}} {
		if figure.value != nil {
			parts = append(parts, fmt.Sprintf(figure.format, *figure.value))
		}
	}
	return strings.Join(parts, "  ")
}
