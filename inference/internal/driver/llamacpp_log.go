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
}

// logSettings gives the text before each setting's value, and the text after it.
var logSettings = []struct{ key, before, after string }{
	{"threads", "system_info: n_threads = ", " "},
	{"threads_batch", "(n_threads_batch = ", ")"},
	{"batch", ": n_batch = ", " "},
	{"ubatch", ": n_ubatch = ", " "},
	{"kv_unified", ": kv_unified = ", " "},
	{"flash_attention", ": flash_attn = ", " "},
	{"flash_attention", "Flash Attention was auto, set to ", " "},
	{"cache_type_k", ", K (", ")"},
	{"cache_type_v", ", V (", ")"},
	{"mmap", "(mmap = ", ",)"},
	{"gpu_layers", ": offloaded ", " "},
}

func (g *llamaLog) read(line string) {
	if g.loaded {
		return
	}
	line = strings.Join(strings.Fields(line), " ") + " "
	switch {
	case strings.Contains(line, "loading draft model"), strings.Contains(line, "initializing slots"):
		g.loaded = true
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
	g.readBuffer(line)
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
