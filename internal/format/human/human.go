// Package human writes numbers, sizes, durations and lists for people to read.
// Every message and report uses it, so that one quantity always looks the same.
package human

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Figure writes a number to three significant digits, or whole from 100 up.
func Figure(value float64) string {
	if value == 0 || math.IsNaN(value) || math.IsInf(value, 0) {
		return Exact(value)
	}
	// 9.996 has the digits of the 10.0 that it rounds to.
	decimals := 2 - int(math.Floor(math.Log10(math.Abs(value)/0.9995)))
	return strconv.FormatFloat(value, 'f', min(max(decimals, 0), 9), 64)
}

// Short is [Figure] without the zeros at its end, which a column needs and a sentence does not.
func Short(value float64) string {
	rounded, _ := strconv.ParseFloat(Figure(value), 64)
	return Exact(rounded)
}

// Exact writes a number as a person would have typed it.
func Exact(value float64) string { return string(AppendExact(make([]byte, 0, 24), value)) }

// AppendExact appends [Exact] of value. It is quick for whole thousandths, which a record's times are.
func AppendExact(text []byte, value float64) []byte {
	thousandths := math.RoundToEven(value * 1000) // one instruction, unlike math.Round
	if !(value > 0 && value < 1e11 && thousandths/1000 == value) {
		return strconv.AppendFloat(text, value, 'f', -1, 64)
	}
	whole, part := uint64(thousandths)/1000, uint64(thousandths)%1000
	if text = strconv.AppendUint(text, whole, 10); part == 0 {
		return text
	}
	text = append(text, '.', '0'+byte(part/100), '0'+byte(part/10%10), '0'+byte(part%10))
	for text[len(text)-1] == '0' {
		text = text[:len(text)-1]
	}
	return text
}

// Against is like [Figure], with as many more digits as it takes to show on
// which side of the bound the value lies.
func Against(value, bound float64) string {
	if value == math.Trunc(value) || value == bound {
		return Exact(value)
	}
	text := Figure(value)
	_, fraction, _ := strings.Cut(text, ".")
	for decimals := len(fraction) + 1; decimals < 18; decimals++ {
		if shown, _ := strconv.ParseFloat(text, 64); shown != bound && (shown > bound) == (value > bound) {
			return text
		}
		text = strconv.FormatFloat(value, 'f', decimals, 64)
	}
	return Exact(value)
}

// Percent writes a share. It says 0 % and 100 % only when they are exact.
func Percent(share float64) string {
	return Against(100*share, 100*math.Round(share)) + " %"
}

// Bytes writes a size in binary units.
func Bytes(bytes float64) string {
	units := []string{"B", "KiB", "MiB", "GiB", "TiB"}
	if math.Abs(bytes) < 1024 {
		return Exact(math.Round(bytes)) + " B"
	}
	for len(units) > 1 && math.Abs(bytes) >= 1024 {
		bytes, units = bytes/1024, units[1:]
	}
	return Against(bytes, 0) + " " + units[0]
}

// Duration writes a length of time in the one or two units that suit it.
func Duration(ms float64) string {
	d := time.Duration(math.Round(ms/1000)) * time.Second
	switch {
	case ms < 1000:
		return Against(ms, 0) + " ms"
	case d < 100*time.Second:
		return Against(ms/1000, 0) + " s"
	case d < time.Hour:
		return strings.TrimSuffix(fmt.Sprintf("%d min %d s", d/time.Minute, d%time.Minute/time.Second), " 0 s")
	}
	const day = 24 * time.Hour
	if d >= 2*day {
		d = d.Round(time.Hour)
		return strings.TrimSuffix(fmt.Sprintf("%d d %d h", d/day, d%day/time.Hour), " 0 h")
	}
	d = d.Round(time.Minute)
	return strings.TrimSuffix(fmt.Sprintf("%d h %d min", d/time.Hour, d%time.Hour/time.Minute), " 0 min")
}

// Time is [Duration] for a [time.Duration].
func Time(d time.Duration) string { return Duration(float64(d) / float64(time.Millisecond)) }

// Clock writes a moment of a run as the time axis does.
func Clock(ms float64) string {
	seconds := int64(max(ms, 0) / 1000)
	return fmt.Sprintf("%d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
}

// Optional writes a figure that may be missing, as nothing.
func Optional[T int | int64 | float64](value *T, write func(float64) string) string {
	if value == nil {
		return ""
	}
	return write(float64(*value))
}

// Count writes a number with its noun: "1 run", "2 runs".
func Count[T int | int64](n T, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.FormatInt(int64(n), 10) + " " + noun
}

// Clip shortens text to a number of characters.
func Clip(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return text
}

// Some lists up to limit names, and counts the rest: "a, b and 3 more".
func Some(names []string, limit int) string {
	if more := len(names) - limit; more > 0 {
		return strings.Join(names[:limit], ", ") + " and " + strconv.Itoa(more) + " more"
	}
	return strings.Join(names, ", ")
}
