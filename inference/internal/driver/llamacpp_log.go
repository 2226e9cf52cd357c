package driver

import (
	"slices"
	"strconv"
	"strings"
)

// llamaLog gathers from the start-up log what no route reports.
type llamaLog struct {
	settings map[string]string
	// buffers names the memory that holds weights: CPU_Mapped, CUDA0, Vulkan0.
	buffers []string
	// loaded is set once the model is in; what follows is about a draft model or a projector.
	loaded bool
	lines  int
	// encoder is set for a model such as BERT, which has no KV cache.
	encoder bool
	// refusals are about settings that the system did not grant.
	refusals []string
}

// logSettings gives the text before each setting's value, and the text after it.
var logSettings = []struct{ key, before, after string }{
	{"threads", "system_info: n_threads = ", " "},
	{"threads_batch", "(n_threads_batch = ", ")"},
	{"batch", ": n_batch = ", " "},
	{"ubatch", ": n_ubatch = ", " "},
	{"kv_unified", ": kv_unified = ", " "},
	{"flash_attention", ": flash_attn = ", " "},
	{"cache_type_k", ", K (", ")"},
	{"cache_type_v", ", V (", ")"},
	{"mmap", "(mmap = ", ",)"},
	{"load_mode", "(load_mode = ", ",)"},
	{"gpu_layers", ": offloaded ", " "},
}

// logRefusals maps the words with which the server goes on without a setting to that setting.
var logRefusals = map[string]string{
	"failed to mlock": "locking the model in memory", "failed to set process priority": "--prio",
	"failed to set thread priority": "--prio", "failed to set affinity": "a CPU mask",
}

// loadedSigns are what one build or another prints once the model is in.
var loadedSigns = []string{"loading draft model", "initializing slots", "initializing, n_slots", "all slots are idle"}

func (g *llamaLog) read(line string) {
	g.lines++
	if g.loaded {
		return
	}
	line = strings.Join(strings.Fields(line), " ") + " "
	switch {
	case slices.ContainsFunc(loadedSigns, func(sign string) bool { return strings.Contains(line, sign) }):
		g.loaded = true
	case strings.Contains(line, ": causal_attn = 0 "):
		g.encoder = true
	case strings.Contains(line, "loading model tensors"):
		// --fit first loads the model in a dry run, or several; the last load is the real one.
		g.buffers = nil
	}
	for _, setting := range logSettings {
		if _, rest, found := strings.Cut(line, setting.before); found {
			if end := strings.IndexAny(rest, setting.after); end > 0 && end <= 32 {
				g.set(setting.key, rest[:end])
			}
		}
	}
	if state := flashAttentionState(line); state != "" {
		g.set("flash_attention", state)
	}
	if mode := g.settings["load_mode"]; mode != "" && mode != "auto" {
		g.set("mmap", strconv.FormatBool(strings.Contains(mode, "mmap")))
	}
	for words, setting := range logRefusals {
		if !strings.Contains(line, words) {
			continue
		}
		if refusal := "the plan asks for " + setting + ", but the system refused it: llama-server logged " +
			strconv.Quote(words); !slices.Contains(g.refusals, refusal) {
			g.refusals = append(g.refusals, refusal)
		}
	}
	g.readBuffer(line)
}

// flashAttentionStates are the words of older and newer builds. Other lines that begin
// alike, such as those on "Flash Attention over K/V rows", are about other operations.
var flashAttentionStates = map[string]string{
	"Flash Attention was auto, set to enabled": "enabled", "Flash Attention was auto, set to disabled": "disabled",
	"Flash Attention enabled": "enabled", "Flash Attention not supported, set to disabled": "disabled",
}

// flashAttentionState reads what "auto" became.
func flashAttentionState(line string) string {
	for words, state := range flashAttentionStates {
		if strings.Contains(line, words) {
			return state
		}
	}
	return ""
}

func (g *llamaLog) set(key, value string) {
	if g.settings == nil {
		g.settings = map[string]string{}
	}
	g.settings[key] = value
}

// readBuffer reads a line such as "load_tensors: CUDA0 model buffer size = 1918.35 MiB".
func (g *llamaLog) readBuffer(line string) {
	before, after, found := strings.Cut(line, " model buffer size = ")
	if !found || len(g.buffers) > 64 {
		return
	}
	size, _, _ := strings.Cut(after, " ")
	if mebibytes, err := strconv.ParseFloat(size, 64); err == nil && mebibytes > 0 {
		g.buffers = append(g.buffers, before[strings.LastIndexByte(before, ' ')+1:])
	}
	if g.settings["gpu_layers"] == "" && g.backend() == "CPU" {
		g.set("gpu_layers", "0") // a build with no GPU does not say so
	}
}

// backend names what holds the weights, which is not always what was asked for
// or what the build could use. It is "" if the log does not say.
func (g *llamaLog) backend() string {
	var devices []string
	for _, buffer := range g.buffers {
		name := strings.TrimRight(strings.TrimSuffix(strings.TrimSuffix(buffer, "_Mapped"), "_Split"), "0123456789")
		onHost := strings.HasPrefix(name, "CPU") || strings.HasSuffix(name, "_Host") || name == "BLAS" || name == "AMX"
		if !onHost && name != "" && !slices.Contains(devices, name) {
			devices = append(devices, name)
		}
	}
	if len(devices) == 0 && len(g.buffers) > 0 {
		return "CPU"
	}
	slices.Sort(devices)
	return strings.Join(devices, "+")
}
