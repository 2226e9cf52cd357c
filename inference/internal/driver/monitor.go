package driver

import (
	"context"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"edgesoak/inference/internal/wire"
)

const (
	// A stream that was dropped frees its slot within a token or so.
	firstIdlePause = 100 * time.Millisecond
	// llama-server notices a client that left before its first token only after a
	// whole second without other traffic, so faster polling would keep the work alive.
	idlePause = 1500 * time.Millisecond
)

// counterKeys maps the metrics of llama.cpp and vLLM to the keys of trace.EventCounters.
var counterKeys = map[string]string{
	"llamacpp:prompt_tokens_total":            "prompt_tokens",
	"llamacpp:prompt_seconds_total":           "prompt_seconds",
	"llamacpp:tokens_predicted_total":         "predicted_tokens",
	"llamacpp:tokens_predicted_seconds_total": "predicted_seconds",
	"vllm:prompt_tokens_total":                "prompt_tokens",
	"vllm:generation_tokens_total":            "predicted_tokens",
}

var busyGauges = []string{
	"llamacpp:requests_processing", "llamacpp:requests_deferred", "vllm:num_requests_running", "vllm:num_requests_waiting",
}

// monitor reads a chat server's monitoring routes, as far as it has them.
type monitor struct {
	client *wire.Client
	// router is set once the server is known to be one.
	router atomic.Pointer[llamaRouter]
}

func (m *monitor) WaitIdle(ctx context.Context) error {
	for pause := firstIdlePause; m.busy(ctx); pause = idlePause {
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
	return ctx.Err()
}

// ShowsWork reports whether busy has anything to go by.
func (m *monitor) ShowsWork(ctx context.Context) bool {
	if m.client.JSON(ctx, "/slots"+m.router.Load().query(), nil, new([]struct{})) == nil {
		return true
	}
	metrics := m.metrics(ctx)
	return slices.ContainsFunc(busyGauges, func(gauge string) bool { _, has := metrics[gauge]; return has })
}

func (m *monitor) busy(ctx context.Context) bool {
	var slots []struct {
		Processing bool `json:"is_processing"`
	}
	if m.client.JSON(ctx, "/slots"+m.router.Load().query(), nil, &slots) == nil {
		for _, slot := range slots {
			if slot.Processing {
				return true
			}
		}
		return false
	}
	metrics := m.metrics(ctx)
	for _, gauge := range busyGauges {
		if metrics[gauge] > 0 {
			return true
		}
	}
	return false
}

func (m *monitor) Counters(ctx context.Context) (counters map[string]float64) {
	for name, value := range m.metrics(ctx) {
		if key, ok := counterKeys[name]; ok {
			if counters == nil {
				counters = map[string]float64{}
			}
			counters[key] = value
		}
	}
	return counters
}

func (m *monitor) metrics(ctx context.Context) map[string]float64 {
	text, err := m.client.Fetch(ctx, "/metrics"+m.router.Load().query(), nil)
	if err != nil {
		return nil
	}
	return parseMetrics(string(text))
}

// parseMetrics reads Prometheus's text format, and sums each metric over its labels.
func parseMetrics(text string) map[string]float64 {
	metrics := map[string]float64{}
	for line := range strings.Lines(text) {
		nameEnd := strings.IndexAny(line, "{ \t")
		if nameEnd <= 0 || line[0] == '#' {
			continue
		}
		name, fields := line[:nameEnd], strings.Fields(line[max(nameEnd, strings.LastIndexByte(line, '}')+1):])
		if len(fields) == 0 {
			continue
		}
		value, err := strconv.ParseFloat(fields[0], 64)
		if sum := metrics[name] + value; err == nil && !math.IsNaN(sum) && !math.IsInf(sum, 0) {
			metrics[name] = sum
		}
	}
	return metrics
}
