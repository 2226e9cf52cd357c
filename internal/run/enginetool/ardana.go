package enginetool

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"edgesoak/internal/format/systemone"
	"edgesoak/internal/plan"
	"edgesoak/trace"
)

func (t *Tool) findArdana() error {
	t.program.DropEnv = []string{systemone.InheritedPrefix}
	t.program.Env = append(systemone.OfflineEnv(), t.program.Env...)
	_, err := t.program.LookPath()
	return err
}

// ardana runs one process a repeat, and takes the decisions in turn.
func (r *run) ardana(ctx context.Context) {
	for repeat := range r.group.Requests {
		body := r.decisions[repeat%len(r.decisions)].Body
		spec := r.program
		spec.Command = slices.Concat(spec.Command, []string{"run", r.engine.Model, "--request", "-", "--json", "--verbose"}, r.group.ToolArgs)
		spec.Stdin = bytes.NewReader(body)
		ok := r.invoke(ctx, spec, 1, func(stdout, stderr string) ([]sample, error) { return readArdana(body, stdout, stderr) })
		if !ok {
			return
		}
	}
}

// readArdana takes the times of "ardana run --verbose", if its answer is valid.
func readArdana(body []byte, stdout, stderr string) ([]sample, error) {
	request, fault := systemone.ParseRequest(body)
	if fault != nil {
		return nil, fault
	}
	if _, err := request.Validate([]byte(stdout), true); err != nil {
		return nil, fmt.Errorf("gave an invalid answer: %w", err)
	}
	times := sample{}
	for _, figure := range []string{plan.FigureLoad, plan.FigureAnswer, plan.FigureTotal} {
		label := strings.TrimSuffix(figure, "_ms") + " duration:"
		_, rest, _ := strings.Cut(stderr, label)
		text, _, _ := strings.Cut(rest, "\n")
		duration, err := time.ParseDuration(strings.TrimSpace(text))
		if err != nil || duration < 0 {
			return nil, fmt.Errorf("printed no %q", label)
		}
		times[figure] = trace.Millis(duration)
	}
	return []sample{times}, nil
}
