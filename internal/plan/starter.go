package plan

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"edgesoak/internal/format/usertext"
)

// The starter set is a made-up service manual and questions about it. A line of
// questions reads "question | expected | !forbidden", and there are three for
// each section of the manual.
var (
	//go:embed starter/short.txt
	starterShort string
	//go:embed starter/manual.txt
	starterManual string
	//go:embed starter/questions.txt
	starterQuestions string
)

const starterPrefix = "starter-"

type starterPrompt struct {
	ID     string   `json:"id"`
	Class  string   `json:"class"`
	Expect []string `json:"expect,omitempty"`
	Forbid []string `json:"forbid,omitempty"`
	Prompt string   `json:"prompt"`
}

func starterSet() []starterPrompt {
	var set []starterPrompt
	counts := map[string]int{}
	add := func(class, context, line string) {
		counts[class]++
		fields := strings.Split(strings.TrimSpace(line), " | ")
		p := starterPrompt{ID: fmt.Sprintf("%s%s-%02d", starterPrefix, class, counts[class]), Class: class, Prompt: fields[0]}
		if context != "" {
			p.Prompt = context + "\n\nAnswer from the manual above, briefly. " + fields[0]
		}
		for _, entry := range fields[1:] {
			if phrase, forbidden := strings.CutPrefix(entry, "!"); forbidden {
				p.Forbid = append(p.Forbid, phrase)
			} else {
				p.Expect = append(p.Expect, phrase)
			}
		}
		set = append(set, p)
	}
	for line := range strings.Lines(starterShort) {
		add("short", "", line)
	}
	sections, questions := strings.Split(strings.TrimSpace(starterManual), "\n\n"), strings.Split(starterQuestions, "\n")
	// Neighbours open with different sections, so that they share no cached prefix.
	for round := range 2 {
		for i, section := range sections {
			add("troubleshooting", section, questions[3*i+round])
		}
	}
	for i := range sections {
		from := (i + len(sections)/2) % len(sections)
		add("long", strings.Join(slices.Concat(sections[from:], sections[:from]), "\n\n"), questions[3*i+2])
	}
	return set
}

// StarterPrompts returns a prompt file with the classes short, troubleshooting
// and long. A long prompt and its answer fit a slot of 4096 tokens.
func StarterPrompts() []byte {
	var file bytes.Buffer
	encoder := json.NewEncoder(&file)
	for _, prompt := range starterSet() {
		_ = encoder.Encode(prompt) // text always encodes, and a buffer takes it
	}
	return file.Bytes()
}

// starterTexts tells the starter set, which says nothing about the product's own traffic, from rewritten prompts.
func starterTexts() (texts []string) {
	for _, prompt := range starterSet() {
		texts = append(texts, prompt.Prompt)
	}
	return texts
}

// firstLook leaves out the long class, which not every model's context can hold.
const firstLook = `# The built-in plan of "edgesoak run --model". It has no criteria, so it measures
# and gives no verdict. "edgesoak init" writes a full acceptance plan.
name = %q

[engine]
%s

[workload]
prompts = "prompts.jsonl"
max_tokens = 64

[idle]
duration = "5s"

[[group]]
name = "cold"
start = "cold"
classes = ["short"]
requests = 2

[[group]]
name = "short"
classes = ["short"]
requests = 10

[[group]]
name = "manual"
classes = ["troubleshooting"]
requests = 5

[[group]]
name = "shared"
mix = { short = 0.75, troubleshooting = 0.25 }
concurrency = 2
requests = 8
`

// lengthSweep has one slot, whose context just holds the longest prompt and its answer.
const lengthSweep = `# The built-in plan of "edgesoak run --model --input-tokens". It has no criteria, so
# it measures and gives no verdict.
name = %q

[engine]
%s

[idle]
duration = "5s"

[[group]]
name = "depth"
input_tokens = %s
max_tokens = 32
length = "fixed"
timeout = "30m"
requests = 5
`

// ForModel returns a plan of a few minutes, with the starter prompts and no criteria,
// for a GGUF file and llama-server from PATH, or for a model of Ollama's. With
// inputTokens it sweeps over made-up prompts of those lengths instead.
func ForModel(model string, inputTokens ...int) (*Plan, error) {
	lengths, context, slots := slices.Compact(slices.Sorted(slices.Values(inputTokens))), 2048, 2
	if len(lengths) > 0 {
		if len(lengths) > maxSteps || lengths[0] < minInputTokens || slices.Max(lengths) > maxInputTokens {
			return nil, fmt.Errorf("--input-tokens takes up to %d lengths from %d to %d, as in 128,512,2048", maxSteps, minInputTokens, maxInputTokens)
		}
		context, slots = (slices.Max(lengths)*103/100+64+255)/256*256, 1
	}
	name, engine, err := engineFor(model, context, slots)
	if err != nil {
		return nil, err
	}
	text := fmt.Sprintf(firstLook, usertext.SafeName(name, "model"), engine)
	if len(lengths) > 0 {
		text = fmt.Sprintf(lengthSweep, usertext.SafeName(name, "model"), engine, strings.ReplaceAll(fmt.Sprint(lengths), " ", ", "))
		if strings.HasPrefix(engine, fmt.Sprintf("kind = %q", KindOllama)) {
			text = strings.Replace(text, "length = \"fixed\"\n", "", 1) // Ollama cannot keep it
		}
	}
	l := &loader{needsLoad: true, builtin: map[string]string{"prompts.jsonl": string(StarterPrompts())}}
	return l.load(&usertext.File{Path: "plan.toml", Raw: []byte(text), Text: text}, Options{})
}

// engineFor returns a name for the run, and the keys of an [engine] whose slots each have this context.
func engineFor(model string, context, slots int) (name, keys string, err error) {
	path, err := filepath.Abs(model)
	if err != nil {
		return "", "", err
	}
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		const llamaEngine = "kind = \"llamacpp\"\nbinary = \"llama-server\"\nmodel = %s\nargs = [\"-c\", \"%d\", \"-np\", \"%d\"]"
		return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), fmt.Sprintf(llamaEngine, quote(path), context*slots, slots), nil
	}
	if strings.EqualFold(filepath.Ext(model), ".gguf") || strings.IndexAny(model, "./~") == 0 {
		return "", "", fmt.Errorf("%s: no such file; --model takes the path of a .gguf file, or the name of a model of Ollama's", model)
	}
	keys, err = ollamaEngine(model, context)
	return model, keys, err
}

// quote writes a text for TOML, whose escapes include JSON's.
func quote(text string) []byte {
	quoted, _ := json.Marshal(text) // a string always encodes
	return quoted
}
