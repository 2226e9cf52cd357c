// Package trusted runs a model that the user trusts: to record a reference, or to score the answers of a run.
package trusted

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"edgesoak/inference"
	"edgesoak/internal/format/gguf"
	"edgesoak/internal/format/usertext"
	"edgesoak/internal/plan"
	"edgesoak/internal/plan/stepping"
	"edgesoak/internal/plan/workload"
	"edgesoak/trace"
)

// InputError is a fault of the user's files or flags. Nothing was started.
type InputError struct{ error }

func (e InputError) Unwrap() error { return e.error }

func inputErrorf(format string, args ...any) error { return InputError{fmt.Errorf(format, args...)} }

// answerPatience bounds one answer. The trusted model is often far larger than the machine is made for.
const answerPatience = time.Hour

// modelFile checks the file of a trusted model, and returns its absolute path.
func modelFile(path string) (string, error) {
	if err := gguf.Check(path); err != nil {
		return "", inputErrorf("--model: %w", err)
	}
	return filepath.Abs(path)
}

// plainServer is llama-server with one slot, which is large enough for each of the questions and so many tokens more.
func plainServer(model string, questions []workload.Question, answerTokens int) inference.Spec {
	// A template adds its own text, and a token is at least two bytes of any real text.
	const templateTokens, bytesPerToken = 1024, 2
	longest := 0
	for _, question := range questions {
		longest = max(longest, len(question.Call.Messages)+len(fmt.Sprintf("%s", question.Call.Sampling["tools"])))
	}
	size := strconv.Itoa(templateTokens + longest/bytesPerToken + answerTokens)
	return inference.Spec{Kind: plan.KindLlamaCpp, Model: model, Args: []string{"-np", "1", "-c", size}}
}

// withServer starts a server, or attaches to one, for as long as use takes.
func withServer(ctx context.Context, spec inference.Spec, use func(*inference.Server, trace.Engine) error) (err error) {
	if spec.Kind == plan.KindLlamaCpp && spec.URL == "" {
		// This server is not the one that ships. A cache of its many prompts could take 8 GiB beside a large model.
		spec.Args = slices.Concat([]string{"--fit", "off", "--cache-ram", "0"}, spec.Args)
	}
	server, err := inference.New(spec, trace.NewClock())
	if err != nil {
		return err
	}
	defer server.Stop()
	if _, err := server.Start(ctx, nil); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Restore(context.WithoutCancel(ctx))) }()
	if err := stepping.CheckSpeculation(ctx, server, true); err != nil {
		return err
	}
	identity, err := server.Identify(ctx)
	if err != nil {
		return err
	}
	// The identity is stored in files that travel, and these may hold secrets.
	maps.DeleteFunc(identity.Settings, func(key, _ string) bool { return key == "args" || strings.HasPrefix(key, "env") })
	return use(server, identity)
}

// progress tells how far a long job is: at its start, and then every few seconds.
type progress struct {
	out  io.Writer
	last time.Time
}

func (p *progress) say(format string, args ...any) {
	fmt.Fprintln(p.out, usertext.SafeLine(fmt.Sprintf(format, args...)))
	p.last = time.Now()
}

func (p *progress) count(done, all int) {
	if time.Since(p.last) > 10*time.Second {
		p.say("  %d of %d", done, all)
	}
}
