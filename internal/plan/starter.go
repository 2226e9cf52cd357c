package plan

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"edgesoak/internal/format/usertext"
	"edgesoak/internal/plan/starter"
)

// StarterPrompts returns the prompt file that init writes.
func StarterPrompts() []byte { return starter.File() }

// firstLook leaves out the long class, which not every model's context can hold.
const firstLook = `# The built-in plan of "edgesoak run --model". It has no criteria, so it only
# measures, unless the answers are broken or most of them fail their checks.
# "edgesoak init" writes a full acceptance plan.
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
			return nil, fmt.Errorf("--input-tokens takes up to %d lengths from %d to %d, as in 128,512,2048", maxSteps,
				minInputTokens, maxInputTokens)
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
	return l.load(&usertext.File{Path: "plan.toml", Raw: text, Text: text}, Options{})
}

const llamaEngine = `kind = "llamacpp"
binary = "llama-server"
model = %s
# The last two flags keep the memory the same at each launch, and keep it from growing. Ship them too.
args = ["-c", "%d", "-np", "%d", "--fit", "off", "--cache-ram", "0"]`

// engineFor returns a name for the run, and the keys of an [engine] whose slots each have this context.
func engineFor(model string, context, slots int) (name, keys string, err error) {
	path, err := filepath.Abs(model)
	if err != nil {
		return "", "", err
	}
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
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
