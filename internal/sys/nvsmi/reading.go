package nvsmi

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Reading is one line of nvidia-smi. A value that the GPU does not give is NaN, never 0.
type Reading struct {
	At                                        time.Time
	LoadPercent, MemoryMiB, ClockMHz, Celsius float64
	// Watts is the GPU's usual figure, which on newer GPUs is the mean of the last second.
	// InstantWatts is given by newer drivers only.
	Watts, InstantWatts float64
	// Reasons holds NVML's bits for why the clock is held down.
	Reasons float64
}

// NVML's bits in [Reading.Reasons]. The others stand for idleness, the user's own
// settings and the ordinary power limit, which are not throttling.
const (
	Slowdown   = 0x08        // by the hardware, for any cause
	Heat       = 0x20 | 0x40 // by the driver, or by the hardware
	PowerBrake = 0x80        // the supply has asked for less
)

// queries name the fields of a line, in the order in which parse takes them. nvidia-smi refuses
// a query with a name that it does not know. The first is for drivers from 535, the second for older ones.
var queries = []string{
	"utilization.gpu,memory.used,clocks.gr,temperature.gpu,power.draw,clocks_event_reasons.active,power.draw.instant",
	"utilization.gpu,memory.used,clocks.gr,temperature.gpu,power.draw,clocks_throttle_reasons.active",
}

// parse reads the answer to a query, such as "97, 5120, 1575, 71, 88.40, 0x0000000000000020, [N/A]".
func parse(line, query string) (Reading, error) {
	cells := strings.Split(line, ",")
	if len(cells) != strings.Count(query, ",")+1 {
		return Reading{}, fmt.Errorf("nvidia-smi printed %.100q, which is not a reading", strings.TrimSpace(line))
	}
	value := func(i int, most float64) float64 {
		if i >= len(cells) {
			return math.NaN()
		}
		text := strings.TrimSpace(cells[i])
		if strings.HasPrefix(text, "0x") {
			text += "p0" // Go reads a hexadecimal number only with an exponent
		}
		// Anything else is "[N/A]", "[Not Supported]", "[GPU is lost]" or the like.
		if number, err := strconv.ParseFloat(text, 64); err == nil && number >= 0 && number <= most {
			return number
		}
		return math.NaN()
	}
	return Reading{
		At: time.Now(), LoadPercent: value(0, 100), MemoryMiB: value(1, 1<<24), ClockMHz: value(2, 20000), Celsius: value(3, 150),
		Watts: value(4, 10000), Reasons: value(5, 1<<32), InstantWatts: value(6, 10000),
	}, nil
}
