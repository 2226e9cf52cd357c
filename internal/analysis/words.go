package analysis

import (
	"fmt"
	"math"
	"strconv"
)

// short keeps three digits, for a sentence.
func short(v float64) string {
	if math.Abs(v) >= 100 {
		return strconv.FormatFloat(v, 'f', 0, 64)
	}
	return strconv.FormatFloat(v, 'g', 3, 64)
}

func exact(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) }

func duration(ms float64) string {
	switch {
	case math.Abs(ms) < 1000:
		return short(ms) + " ms"
	case math.Abs(ms) < 120e3:
		return short(ms/1000) + " s"
	case math.Abs(ms) < 7200e3:
		return short(ms/60e3) + " min"
	}
	return short(ms/3600e3) + " h"
}

func size(bytes float64) string {
	if bytes >= 1<<30 {
		return short(bytes/(1<<30)) + " GiB"
	}
	return short(bytes/(1<<20)) + " MiB"
}

func percent(share float64) string { return short(100*share) + " %" }

func plural[T int | int64](n T, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
