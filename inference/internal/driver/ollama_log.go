package driver

import (
	"strconv"
	"strings"
)

// ollamaLog gathers from a launched server's log how it last loaded a model.
type ollamaLog struct {
	settings map[string]string
	slots    int
	device   string // the kind of GPU that holds weights, such as CUDA
	lines    int
	loaded   bool
	// runner reads llama-server's own lines, which Ollama passes on from 0.30 in place of its own.
	runner llamaLog
}

// loadSettings maps the fields of a line such as
// `msg=load request="{Operation:commit Parallel:1 BatchSize:512 …}"` to the keys of Engine.Settings.
var loadSettings = map[string]string{
	"BatchSize": "batch", "NumThreads": "threads", "UseMmap": "mmap", "FlashAttention": "flash_attention", "KvCacheType": "cache_type_k",
}

// inForce returns the settings of the last load.
func (g *ollamaLog) inForce() map[string]string {
	if g.settings != nil {
		return g.settings
	}
	return g.runner.settings
}

// gpu names the kind of GPU that holds weights, or is "".
func (g *ollamaLog) gpu() string {
	if backend := g.runner.backend(); g.device == "" && backend != "CPU" {
		return backend
	}
	return g.device
}

func (g *ollamaLog) read(line string) {
	g.lines++
	g.runner.read(line)
	switch {
	case strings.Contains(line, `msg="starting llama-server"`):
		*g = ollamaLog{lines: g.lines}
		if _, rest, found := strings.Cut(line, " -np "); found {
			count, _, _ := strings.Cut(rest, " ")
			g.slots, _ = strconv.Atoi(count)
		}
	case strings.Contains(line, "{Operation:commit "):
		g.settings = map[string]string{}
		for field := range strings.FieldsSeq(strings.TrimRight(line, "}\"\r\n")) {
			name, value, _ := strings.Cut(field, ":")
			if name == "KvCacheType" && value == "" {
				value = "f16"
			}
			if name == "Parallel" {
				g.slots, _ = strconv.Atoi(value)
			} else if key := loadSettings[name]; key != "" && value != "" && len(value) <= 32 {
				g.settings[key] = strings.ToLower(value)
			}
		}
	case strings.Contains(line, `msg="model weights" device=`):
		_, device, _ := strings.Cut(line, " device=")
		if device, _, _ = strings.Cut(device, " "); device != "CPU" && len(device) <= 32 {
			g.device = strings.TrimRight(device, "0123456789")
		}
	case strings.Contains(line, "runner started in"), strings.Contains(line, "llama-server started in"):
		g.loaded = true
	case g.settings != nil:
		if state := flashAttentionState(line); state != "" {
			g.settings["flash_attention"] = state
		}
	}
}
