package layout

import (
	"math"

	"edgesoak/internal/format/human"
)

// Intervals is a chart with a row for each value: a dot on a bar that spans its
// interval. Only HTML shows it, so it only repeats what a table says.
type Intervals struct {
	Title, Note string
	// Ratios gives it a logarithmic axis, on which a half is as far from 1 as a double.
	Ratios bool
	// Whole makes the axis hold every bar. Otherwise a very wide one runs off the chart, and ends in an arrow.
	Whole  bool
	Levels []Level
	Rows   []Interval
}

// Interval is a row of [Intervals]. With Low and High equal to Value, it has no bar.
type Interval struct {
	Name             string
	Low, Value, High float64
	// Text stands after the bar.
	Text string
	Tone Tone
}

func (c Intervals) empty() bool { return len(c.Rows) == 0 }

// axis returns where a value lies, as a share of the width, and the values to label.
func (c Intervals) axis() (place func(float64) float64, ticks []float64) {
	scaled := func(value float64) float64 { return value }
	if c.Ratios {
		scaled = math.Log2
	}
	low, high := math.Inf(1), math.Inf(-1)
	take := func(value float64) {
		if !math.IsNaN(value) && !math.IsInf(value, 0) {
			low, high = min(low, value), max(high, value)
		}
	}
	for _, level := range c.Levels {
		take(scaled(level.Value))
	}
	for _, row := range c.Rows {
		take(scaled(row.Value))
	}
	// One very wide interval runs off the chart, rather than squeeze all the others.
	reach := max(high-low, math.Abs(high)/4)
	if c.Ratios {
		reach = 1
	}
	if c.Whole {
		reach = math.Inf(1)
	}
	least, most := low-reach, high+reach
	for _, row := range c.Rows {
		take(max(scaled(row.Low), least))
		take(min(scaled(row.High), most))
	}
	pad := max((high-low)/12, math.Abs(high)/100, 1e-3)
	low, high = low-pad, high+pad
	place = func(value float64) float64 { return (scaled(value) - low) / (high - low) }

	if c.Ratios && high-low > 2 {
		step := math.Ceil((high - low) / 6)
		for power := math.Ceil(low/step) * step; power <= high; power += step {
			ticks = append(ticks, math.Exp2(power))
		}
		return place, ticks
	}
	from, to := low, high
	if c.Ratios {
		from, to = math.Exp2(low), math.Exp2(high)
	}
	step := roundStep((to - from) / 6)
	for n := math.Ceil(from / step); n*step <= to; n++ {
		ticks = append(ticks, n*step)
	}
	return place, ticks
}

// roundStep is the least of 1, 2 or 5 times a power of ten that is not below rough.
func roundStep(rough float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(rough)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power >= rough {
			return factor * power
		}
	}
	return 10 * power
}

func (w *htmlWriter) intervals(c Intervals) {
	place, ticks := c.axis()
	class := func(level Level) string { return map[bool]string{true: "limit", false: "level"}[level.Limit] }
	w.put("<figure class=\"intervals\"><figcaption><strong>%s</strong> <span>%s</span></figcaption>\n", c.Title, c.Note)
	if len(c.Levels) > 0 {
		w.put(`<div><span></span><span class="track">`)
		for _, level := range c.Levels {
			w.put(`<small class="%s" style="--at:%s">%s</small>`, class(level), cssShare(place(level.Value)), level.Name)
		}
		w.put("</span><span></span></div>\n")
	}
	for _, row := range c.Rows {
		w.put(`<div class="%s"><span>%s</span><span class="track" aria-hidden="true" style="--low:%s;--value:%s;--high:%s">`,
			row.Tone, row.Name, cssShare(place(row.Low)), cssShare(place(row.Value)), cssShare(place(row.High)))
		for _, tick := range ticks {
			w.put(`<hr style="--at:%s">`, cssShare(place(tick)))
		}
		for _, level := range c.Levels {
			w.put(`<hr class="%s" style="--at:%s">`, class(level), cssShare(place(level.Value)))
		}
		if place(row.Low) < 0 {
			w.put(`<small style="--at:0%%">%s</small>`, "◀")
		}
		if place(row.High) > 1 {
			w.put(`<small style="--at:100%%">%s</small>`, "▶")
		}
		w.put("<i></i><b></b></span><span>%s</span></div>\n", row.Text)
	}
	w.put(`<div><span></span><span class="track">`)
	for _, tick := range ticks {
		w.put(`<small style="--at:%s">%s%s</small>`,
			cssShare(place(tick)), human.Exact(math.Round(tick*1e6)/1e6+0), map[bool]string{true: "×"}[c.Ratios])
	}
	w.put("</span><span></span></div>\n</figure>\n")
}
