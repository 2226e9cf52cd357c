package meter

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// analyser speaks the SCPI that a WT310 and a GPM-8213 have in common. It boots
// with other items than a driver wants, as one left by another user would.
type analyser struct {
	identity string
	items    []string
	count    int
	rate     time.Duration
	amps     float64 // the range
	volts    float64
	// filtered makes each update set the event; waiting holds the commands back until one does.
	filtered, event, waiting bool
	queue                    []string
}

func newAnalyser(identity string) *analyser {
	return &analyser{
		identity: identity, items: []string{"FU", "S", "U", "I", "P"}, count: 5, rate: 250 * time.Millisecond, amps: 20, volts: 600,
	}
}

func (a *analyser) period() time.Duration { return a.rate }

func (a *analyser) hear(input []byte, now values) ([]byte, int) {
	command, _, whole := bytes.Cut(input, []byte("\n"))
	if !whole {
		return nil, 0
	}
	a.queue = append(a.queue, strings.TrimSpace(string(command)))
	return a.work(now), len(command) + 1
}

func (a *analyser) update(now values) []byte {
	if a.filtered {
		a.event, a.waiting = true, false
	}
	return a.work(now)
}

func (a *analyser) work(now values) (replies []byte) {
	for ; len(a.queue) > 0 && !a.waiting; a.queue = a.queue[1:] {
		if reply := a.obey(a.queue[0], now); reply != "" {
			replies = append(replies, reply+"\r\n"...)
		}
	}
	return replies
}

func (a *analyser) obey(line string, now values) string {
	command, argument, _ := strings.Cut(line, " ")
	number, _ := strconv.ParseFloat(argument, 64)
	switch command {
	case "*IDN?":
		return a.identity
	case ":NUM:NORM:ITEM1", ":NUM:NORM:ITEM2", ":NUM:NORM:ITEM3":
		a.items[command[len(command)-1]-'1'] = strings.TrimSuffix(argument, ",1")
	case ":NUM:NORM:NUMBER":
		a.count = min(max(int(number), 1), len(a.items))
	case ":NUM:NORM:HEADER?":
		return strings.Join(a.items[:a.count], ",")
	case ":NUM:NORM:VAL?":
		return a.values(now)
	case ":RATE":
		if rate, err := time.ParseDuration(strings.TrimSuffix(strings.ToLower(argument), "s") + "s"); err == nil && rate > 0 {
			a.rate = rate
		}
	case ":INP:CURR:RANG":
		if slices.Contains([]float64{0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20}, number) {
			a.amps = number
		}
	case ":INP:VOLT:RANG":
		if slices.Contains([]float64{15, 30, 60, 150, 300, 600}, number) {
			a.volts = number
		}
	case ":INP:CURR:RANG?":
		return engineering(a.amps)
	case ":INP:VOLT:RANG?":
		return engineering(a.volts)
	case ":STAT:FILT1":
		a.filtered = argument == "FALL"
	case ":STAT:EESR?":
		if a.event {
			a.event = false
			return "1"
		}
		return "0"
	case ":COMM:WAIT":
		a.waiting = !a.event
	}
	return ""
}

func (a *analyser) values(now values) string {
	shown := map[string]string{
		"U": engineering(now.volts), "I": engineering(now.amps), "P": engineering(now.watts),
		"S": engineering(now.volts * now.amps), "FU": engineering(50),
	}
	if now.amps > 1.4*a.amps {
		shown["I"], shown["P"] = "INF", "INF"
	}
	var fields []string
	for _, item := range a.items[:a.count] {
		fields = append(fields, shown[item])
	}
	return strings.Join(fields, ",")
}

// engineering writes five digits and an exponent that is a multiple of three.
func engineering(value float64) string {
	if value == 0 {
		return "0.0000E+00"
	}
	digits := int(math.Floor(math.Log10(math.Abs(value))))
	exponent := 3 * int(math.Floor(float64(digits)/3))
	return fmt.Sprintf("%.*fE%+03d", 4-(digits-exponent), value/math.Pow10(exponent), exponent)
}
