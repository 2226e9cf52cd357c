package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/format/usertext"
	"edgesoak/trace"
)

// page is text in sections of two columns.
type page struct{ strings.Builder }

type row struct{ name, text string }

func (p *page) section(title, ifEmpty string, rows []row) {
	if len(rows) == 0 && ifEmpty == "" {
		return
	}
	if p.Len() > 0 {
		p.WriteString("\n")
	}
	p.WriteString(title + "\n")
	if len(rows) == 0 {
		p.WriteString("  " + ifEmpty + "\n")
	}
	width := 0
	for _, r := range rows {
		width = max(width, len(r.name))
	}
	for _, r := range rows {
		text := strings.ReplaceAll(usertext.SafeLines(r.text), "\n", "\n"+strings.Repeat(" ", width+4))
		p.WriteString(strings.TrimRight(fmt.Sprintf("  %-*s  %s", width, usertext.SafeLine(r.name), text), " ") + "\n")
	}
}

// Text gives the report for a terminal. A plan's checks come last, where the eye lands.
func (r *Report) Text() string {
	var p page
	title := "Board"
	if r.Simulated {
		title += " (SIMULATED: read from a sysroot)"
	}
	p.section(title, "", boardRows(r.Board))

	var measured, missing []row
	for _, c := range r.Channels {
		if c.Value != nil {
			measured = append(measured, row{c.Name, c.text()})
		} else {
			missing = append(missing, row{c.Name, c.Problem})
		}
	}
	p.section("Measured", "", measured)
	p.section("Not measured", "", missing)
	p.section("On-board power rails", "none; to measure power, add a meter to the plan as [[power]]",
		rowsOf(r.Rails, func(m Meter) row { return row{m.Name, m.text()} }))
	p.section("OOM kills are watched through", "", []row{{r.MemoryWatch.Method, r.MemoryWatch.Reason}})
	p.section("I2C buses", "none", rowsOf(r.I2C, Device.row))
	p.section("Serial ports", "none", rowsOf(r.Serial, Device.row))
	p.section("Plan", "", rowsOf(r.Checks, func(c Check) row {
		if c.Result == resultFailed {
			c.Result = "FAILED"
		}
		return row{fmt.Sprintf("%-7s  %s", c.Result, c.What), c.Message}
	}))
	return p.String()
}

func rowsOf[T any](items []T, toRow func(T) row) []row {
	rows := make([]row, len(items))
	for i, item := range items {
		rows[i] = toRow(item)
	}
	return rows
}

func boardRows(b trace.Board) []row {
	rows := []row{
		{"family", b.Family}, {"module", b.Module}, {"model", b.Model}, {"os", b.OSImage},
		{"kernel", b.Kernel + " (" + b.Arch + ")"}, {"power mode", b.PowerMode}, {"governor", b.Governor},
	}
	for _, key := range slices.Sorted(maps.Keys(b.Details)) {
		rows = append(rows, row{strings.ReplaceAll(key, "_", " "), b.Details[key]})
	}
	return rows
}

func (r Reading) text() string {
	if r.Value == nil {
		return r.Problem
	}
	text := strconv.FormatFloat(*r.Value, 'f', r.Decimals, 64)
	switch r.Unit {
	case "bytes":
		text = fmt.Sprintf("%.0f MiB", *r.Value/(1<<20))
	case "flags":
		text = fmt.Sprintf("%#x", int64(*r.Value))
	case "count", "share", "state":
	default:
		text += " " + r.Unit
	}
	if r.ThrottleC != nil {
		text += fmt.Sprintf(" (throttles at %g °C)", *r.ThrottleC)
	}
	return text
}

func (m Meter) text() string {
	var values []string
	for i, value := range []*float64{m.Watts, m.Volts, m.Amps} {
		if value != nil {
			values = append(values, fmt.Sprintf("%.3f %c", *value, "WVA"[i]))
		}
	}
	lines := m.Notes // with no value, they say why
	if first := cmp.Or(m.Problem, strings.Join(values, ", ")); first != "" {
		lines = append([]string{first}, lines...)
	}
	return cmp.Or(strings.Join(lines, "\n"), "no usable reading")
}

func (d Device) row() row {
	parts := []string{cmp.Or(d.Problem, "usable")}
	if d.Detail != "" {
		parts = append(parts, d.Detail)
	}
	if len(d.Taken) > 0 {
		parts = append(parts, "taken: "+strings.Join(d.Taken, ", "))
	}
	return row{d.Path, strings.Join(parts, "\n")}
}
