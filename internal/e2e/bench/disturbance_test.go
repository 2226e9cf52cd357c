//go:build bench && linux

package bench

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// A tool's turn is one run of it. Its first two replies are not counted, as they meet its start-up.
const turnReplies, turnCounted, turnTokens = 8, 6, 24

// generated matches the time of a reply's tokens, and not the "prompt eval time".
var generated = regexp.MustCompile(`(?:^|[^t ]) +eval time = +([0-9.]+) ms / +([0-9]+) tokens`)

// TestDisturbance shows how much each tool slows the engine that it measures.
// llama-server has every core, and its own log gives the time for a token.
func TestDisturbance(t *testing.T) {
	const mostRounds, budget = 6, 220 * time.Second
	began := time.Now()
	type timing struct {
		ms     float64
		tokens int
	}
	logged := make(chan timing, 100)
	address := startLlama(t, func(line string) {
		if match := generated.FindStringSubmatch(line); match != nil {
			ms, _ := strconv.ParseFloat(match[1], 64)
			tokens, _ := strconv.Atoi(match[2])
			logged <- timing{ms, tokens}
		}
	}, "--ignore-eos", "--predict", strconv.Itoa(turnTokens))
	meanOfTurn := func(who string) (mean float64) {
		for n := range turnReplies {
			select {
			case reply := <-logged:
				if n < turnReplies-turnCounted {
					continue
				}
				if reply.tokens != turnTokens {
					t.Fatalf("a reply to %s had %d tokens, want %d", who, reply.tokens, turnTokens)
				}
				mean += reply.ms / turnTokens / turnCounted
			case <-time.After(5 * time.Second):
				t.Fatalf("the server logged %d replies to %s, want %d", n, who, turnReplies)
			}
		}
		if len(logged) > 0 {
			t.Fatalf("the server logged more than %d replies to %s", turnReplies, who)
		}
		return mean
	}

	// llama-server closes a connection after a stream, and a peer that reuses it just then fails.
	takeTurn := func(tool client) {
		const tries = 5
		for try := 1; ; try++ {
			p := tool.start(t, address, turnReplies)
			<-p.ended
			time.Sleep(time.Second) // the server's log comes late
			// A peer may exit 0 although one of its requests failed.
			if p.err == nil && len(logged) >= turnReplies || try == tries || tool.name == "edgesoak" {
				p.wait()
				return
			}
			note("A turn of %s failed, and was taken again.", tool.name)
			for len(logged) > 0 {
				<-logged
			}
		}
	}

	tools := disturbers(t)
	means := map[string][]float64{}
	var longestRound time.Duration
	for round := 0; round < 2 || round < mostRounds && time.Since(began)+longestRound < budget; round++ {
		from := time.Now()
		for _, tool := range tools {
			if tool.start != nil {
				takeTurn(tool)
			} else {
				for range turnReplies {
					askBare(t, address, turnTokens)
				}
			}
			means[tool.name] = append(means[tool.name], meanOfTurn(tool.name))
			t.Logf("%s: %.3g ms", tool.name, means[tool.name][round])
		}
		// Backwards next time, so that a machine that drifts favours nobody.
		slices.Reverse(tools)
		longestRound = max(longestRound, time.Since(from))
	}

	meanOf := func(name string) float64 { mean, _ := meanAndMargin(means[name]); return mean }
	var spreads []string
	for _, tool := range disturbers(t) {
		if tool.name != "edgesoak" {
			figure{"llama-server's own time for a token, under each tool", "ms", meanOf("edgesoak")}.beside(tool.name, meanOf(tool.name), target{})
		}
		spreads = append(spreads, fmt.Sprintf("%s %s to %s", tool.name, digits(slices.Min(means[tool.name])),
			digits(slices.Max(means[tool.name]))))
	}
	note("The time for a token in each tool's %d turns, in ms: %s.", len(means["edgesoak"]), strings.Join(spreads, ", "))
}

// disturbers begins with the bare reader, which is this process and needs no start.
func disturbers(t *testing.T) []client {
	board := newBoard(t)
	tools := []client{{name: bareClient.name}, {name: "edgesoak", start: func(t *testing.T, address string, requests int) *process {
		// Its probe request and one warm-up make up the rest.
		return startPlan(t, board, fmt.Sprintf(`engine = { kind = "llamacpp", url = "http://%s" }
group = [{ name = "B", classes = ["short"], max_tokens = %d, cache = "hit", warmup = 1, requests = %d }]`, address, turnTokens, requests-2))
	}}}
	if installed("llama-benchy", *benchy) {
		tools = append(tools, client{name: "llama-benchy", start: startBenchy})
	}
	if installed("GuideLLM", *guideLLM) {
		tools = append(tools, client{name: "GuideLLM", start: startGuideLLM})
	}
	if installed("AIPerf", *aiPerf) {
		tools = append(tools, client{name: "AIPerf", start: startAIPerf})
	}
	return tools
}
