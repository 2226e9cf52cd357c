package trusted

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"edgesoak/inference"
	"edgesoak/internal/format/answertext"
	"edgesoak/internal/format/human"
	"edgesoak/internal/plan"
	"edgesoak/internal/plan/stepping"
	"edgesoak/internal/plan/workload"
	"edgesoak/internal/record/manifest"
	"edgesoak/internal/record/reference"
	"edgesoak/internal/sys/fileio"
	"edgesoak/trace"
)

// Options say how a reference is made. At least one of Model and Site is set.
type Options struct {
	Plan string
	// Model is a GGUF file, or the name of one of Ollama's models if the plan's server is Ollama.
	Model string
	// Site replaces the plan's launch settings, as it does for a run.
	Site string
}

// Made describes a reference that has been written.
type Made struct {
	reference.Header
	Path             string
	Positions, Bytes int
	// Group is the plan's first fidelity group, or "" if it has none.
	Group string
}

// Make has the trusted model answer the plan's prompts, measures the floor, and writes the plan's reference file.
func Make(ctx context.Context, o Options, out io.Writer) (*Made, error) {
	p, err := plan.Load(o.Plan, plan.Options{Site: o.Site, MakingReference: true})
	if err != nil {
		return nil, InputError{err}
	}
	questions := p.ReferenceQuestions()
	if err := checkPlan(p, questions); err != nil {
		return nil, InputError{fmt.Errorf("%s: %w", o.Plan, err)}
	}
	tell := &progress{out: out}
	spec, err := trustedServer(p, o.Model, questions, tell)
	if err != nil {
		return nil, err
	}

	made := &Made{Path: p.ReferencePath, Header: reference.Header{Prompts: *p.Test.Prompts, Answers: len(questions)}}
	var answers []*reference.Answer
	err = withServer(ctx, spec, func(server *inference.Server, identity trace.Engine) (err error) {
		tell.say("%s answers %s.", identity.Model, human.Count(len(questions), "prompt"))
		made.Engine, made.Tokenizer = identity, stepping.Tokenizer(server, spec)
		answers, err = answerAll(ctx, server, questions, tell)
		return err
	})
	if err == nil {
		made.Floor, err = measureFloor(ctx, spec, made.Engine, answers, tell)
	}
	if err != nil {
		return nil, err
	}
	text, err := reference.Encode(made.Header, answers)
	if err != nil {
		return nil, err
	}
	for _, answer := range answers {
		made.Positions += len(answer.Positions)
	}
	if groups := p.FidelityGroups(); len(groups) > 0 {
		made.Group = groups[0].Name
	}
	made.Bytes = len(text)
	// It holds the prompts, so it is as private as they are.
	return made, fileio.WriteAs(made.Path, text, p.Private || fileio.IsPrivate(filepath.Dir(made.Path)))
}

// checkPlan finds what would otherwise show only after the long work.
func checkPlan(p *plan.Plan, questions []workload.Question) error {
	positions := 0
	for _, question := range questions {
		positions += question.Call.MaxTokens
	}
	switch {
	case p.ReferencePath == "":
		return errors.New(`it does not say where the reference goes; add reference = "reference.jsonl" under [workload]`)
	case len(questions) == 0:
		return errors.New("it has no prompt that a reference could answer; name a file of chats without images under [workload]")
	case positions > reference.MaxPositions:
		return fmt.Errorf("the answers to %s may take %d tokens, and a reference holds %d; "+
			"give the fidelity group classes, or a lower max_tokens",
			human.Count(len(questions), "prompt"), positions, reference.MaxPositions)
	case holdsSomethingElse(p.ReferencePath):
		return fmt.Errorf("%s is there already and is no reference, so it is not overwritten; name another file, or remove it", p.ReferencePath)
	}
	return os.MkdirAll(filepath.Dir(p.ReferencePath), 0o777)
}

func holdsSomethingElse(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return err == nil
	}
	file, err := os.Open(path)
	if err != nil {
		return true
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 64)) // what cannot be read does not match
	return info.Size() > 0 && !strings.Contains(string(start), reference.Mark)
}

// trustedServer is the plan's own server with the trusted model. If that server cannot load a GGUF file, it is llama-server.
func trustedServer(p *plan.Plan, model string, questions []workload.Question, tell *progress) (spec inference.Spec, err error) {
	engine := chatEngine(p)
	if engine != nil {
		if spec, err = p.EngineSpec(*engine); err != nil {
			return spec, err
		}
	}
	_, missing := os.Stat(model)
	switch {
	case model == "" && spec.Kind != plan.KindLlamaCpp && spec.Kind != plan.KindOllama:
		return spec, inputErrorf("only llama-server and Ollama give probabilities; name one of them in the site file, or give --model FILE.gguf")
	case model == "":
		return spec, nil // the site file says all
	case spec.Kind == plan.KindOllama && missing != nil && filepath.Ext(model) != ".gguf":
		spec.Model = model
		return spec, nil
	}
	if model, err = modelFile(model); err != nil {
		return spec, err
	}
	if spec.Kind != plan.KindLlamaCpp || spec.URL != "" {
		tell.say("The plan starts no llama-server, so the one on the PATH runs the trusted model.")
		longest := slices.MaxFunc(questions, func(a, b workload.Question) int { return a.Call.MaxTokens - b.Call.MaxTokens })
		return plainServer(model, questions, longest.Call.MaxTokens), nil
	}
	spec.Model = model
	if setsCacheType(spec) {
		tell.say("The plan's type of KV cache is left out: the trusted model keeps its cache in f16.")
		spec.Args = slices.Concat(spec.Args, []string{"-ctk", "f16", "-ctv", "f16"}) // the last flag wins
	}
	return spec, nil
}

func setsCacheType(spec inference.Spec) bool {
	return spec.Env["LLAMA_ARG_CACHE_TYPE_K"]+spec.Env["LLAMA_ARG_CACHE_TYPE_V"] != "" ||
		slices.ContainsFunc(spec.Args, func(arg string) bool {
			return arg == "-ctk" || arg == "-ctv" || strings.HasPrefix(arg, "--cache-type-")
		})
}

// chatEngine returns the engine of the first fidelity group, or else of the first chat group. It may be nil.
func chatEngine(p *plan.Plan) *plan.Engine {
	for _, kind := range []string{manifest.KindFidelity, manifest.KindChat} {
		if i := slices.IndexFunc(p.Test.Groups, func(g manifest.Group) bool { return g.Kind == kind }); i >= 0 {
			return p.Engine(p.Test.Groups[i].Engine)
		}
	}
	return p.Engine(manifest.DefaultEngine)
}

func answerAll(ctx context.Context, server *inference.Server, questions []workload.Question, tell *progress) ([]*reference.Answer, error) {
	answers, broken := make([]*reference.Answer, len(questions)), 0
	for i, question := range questions {
		limited, cancel := context.WithTimeout(ctx, answerPatience)
		answer, err := stepping.Record(limited, server, question.Call)
		cancel()
		if err != nil {
			return nil, fmt.Errorf("the trusted model could not answer the prompt %q: %w", question.PromptID, err)
		}
		answer.PromptID, answers[i] = question.PromptID, answer
		if answertext.Broken(answer.Text(math.MaxInt), answertext.Circumstances{Cut: !answer.Ended}) {
			broken++
		}
		tell.count(i+1, len(questions))
	}
	if 2*broken > len(answers) {
		return nil, fmt.Errorf("%d of the trusted model's %d answers are a loop from the start, so it cannot be trusted here; "+
			"check its file, or make the reference on another machine", broken, len(answers))
	}
	return answers, nil
}

// measureFloor leads the trusted model through its own answers, with its sums done in another order.
func measureFloor(
	ctx context.Context, spec inference.Spec, identity trace.Engine, answers []*reference.Answer, tell *progress,
) (reference.Floor, error) {
	spec, changes := withHarmlessChanges(spec, identity)
	tell.say("It goes through its answers again with %s.", changes)
	var all stepping.Tally
	err := withServer(ctx, spec, func(server *inference.Server, _ trace.Engine) error {
		for i, answer := range answers {
			limited, cancel := context.WithTimeout(ctx, answerPatience)
			tally, err := stepping.Compare(limited, server, answer, stepping.Options{Positions: math.MaxInt, HalfCached: true})
			cancel()
			if err != nil {
				return fmt.Errorf("the prompt %q: %w", answer.PromptID, err)
			}
			all.Positions, all.SameTop, all.KLSum = all.Positions+tally.Positions, all.SameTop+tally.SameTop, all.KLSum+tally.KLSum
			tell.count(i+1, len(answers))
		}
		return nil
	})
	if err != nil {
		return reference.Floor{}, fmt.Errorf("measure the floor: %w", err)
	}
	const decimals = 1e6
	mean := func(sum float64) float64 { return math.Round(sum/float64(all.Positions)*decimals) / decimals }
	return reference.Floor{Changes: changes, SameTopToken: mean(float64(all.SameTop)), KL: mean(all.KLSum), Tokens: all.Positions}, nil
}

func withHarmlessChanges(spec inference.Spec, identity trace.Engine) (inference.Spec, string) {
	const cached = "half of each prompt from the cache"
	switch {
	case spec.Kind == plan.KindOllama:
		options := map[string]any{}
		maps.Copy(options, spec.Options)
		options["num_batch"], spec.Options = 32, options
		return spec, "batches of 32 tokens and " + cached
	case spec.URL != "":
		return spec, cached
	}
	spec.Args = slices.Concat(spec.Args, []string{"-ub", "8"})
	// A quantized V cache needs flash attention. A build too old to take "off" leaves it off unless a bare -fa is given.
	bareFlag := slices.ContainsFunc(spec.Args, func(arg string) bool {
		return arg == "-fa" || arg == "--flash-attn"
	}) && !slices.Contains(spec.Args, "on")
	if identity.Settings["flash_attention"] != "enabled" || cmp.Or(identity.Settings["cache_type_v"], "f16") != "f16" || bareFlag {
		return spec, "batches of 8 tokens and " + cached
	}
	spec.Args = append(spec.Args, "-fa", "off")
	return spec, "batches of 8 tokens, no flash attention, and " + cached
}
