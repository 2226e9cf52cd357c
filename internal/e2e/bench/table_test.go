//go:build bench && linux

package bench

import (
	"flag"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"testing"
)

var (
	binary     = flag.String("binary", "", "edgesoak, built for this machine")
	arm64      = flag.String("arm64", "", "edgesoak, built for arm64")
	debianRoot = flag.String("debian", "", "where the packages of collectd and node_exporter are unpacked")
	guideLLM   = flag.String("guidellm", "", "GuideLLM's program")
	aiPerf     = flag.String("aiperf", "", "AIPerf's program")
	benchy     = flag.String("benchy", "", "llama-benchy's program")
	vegeta     = flag.String("vegeta", "", "vegeta's program")
	model      = flag.String("model", "", "a GGUF file for the benchmarks of throughput and disturbance, in place of a generated one")
	pairs      = flag.Int("pairs", fewestPairs, "how many pairs of replies the throughput benchmark compares")
)

func TestMain(m *testing.M) {
	if address := os.Getenv(bareReaderVariable); address != "" {
		if err := readBare(address); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	m.Run()
	fmt.Println("\n| What | edgesoak | Beside | Its figure | Ratio | Target | Result |\n|---|---|---|---|---|---|---|")
	for _, line := range slices.Concat(rows, []string{""}, notes) {
		fmt.Println(line)
	}
}

// The table's rows, and the lines below it.
var rows, notes []string

func note(format string, args ...any) {
	if line := "- " + fmt.Sprintf(format, args...); !slices.Contains(notes, line) {
		notes = append(notes, line)
	}
}

// installed says below the table when a peer is missing.
func installed(name, path string) bool {
	_, err := os.Stat(path)
	if err != nil {
		note("%s is NOT INSTALLED, so its rows are missing.", name)
	}
	return err == nil
}

// figure is one of edgesoak's, to be set beside those of others.
type figure struct {
	what, unit string
	value      float64
}

// target judges edgesoak's value against a peer's. The zero target judges nothing.
type target struct {
	text string
	met  func(ours, theirs float64) bool
}

func timesPeer(factor float64) target {
	return target{fmt.Sprintf("≤ %g×", factor), func(ours, theirs float64) bool { return ours <= factor*theirs }}
}

func atMost(limit float64, unit string) target {
	return target{fmt.Sprintf("≤ %g %s", limit, unit), func(ours, _ float64) bool { return ours <= limit }}
}

var (
	belowPeer = target{"< 1×", func(ours, theirs float64) bool { return ours < theirs }}
	rssTarget = atMost(32, "MiB")
)

func (f figure) alone(goal target) { f.beside("", 0, goal) }

func (f figure) beside(peer string, theirs float64, goal target) {
	var theirText, ratio, result string
	if peer != "" {
		theirText, ratio = digits(theirs)+" "+f.unit, digits(f.value/theirs)+"×"
	}
	if goal.met != nil {
		result = map[bool]string{true: "met", false: "MISSED"}[goal.met(f.value, theirs)]
	}
	rows = append(rows, fmt.Sprintf("| %s | %s %s | %s | %s | %s | %s | %s |",
		f.what, digits(f.value), f.unit, peer, theirText, ratio, goal.text, result))
}

// digits keeps three significant digits, and never uses an exponent.
func digits(value float64) string {
	rounded, _ := strconv.ParseFloat(fmt.Sprintf("%.3g", value), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// percentile is by nearest rank, as in a run's summary.
func percentile(values []float64, p float64) float64 {
	return slices.Sorted(slices.Values(values))[int(math.Ceil(p/100*float64(len(values))))-1]
}
