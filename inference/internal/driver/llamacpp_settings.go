package driver

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"edgesoak/trace"
)

// llamaSetting is a fact that only the log can tell, and the option that asks for it.
type llamaSetting struct {
	llamaOption
	what string // for a message
	// logOnly is set where what is asked for is often not what happens, so that it is never recorded in the log's place.
	logOnly bool
}

// llamaSettings has the keys of Engine.Settings.
var llamaSettings = map[string]llamaSetting{
	"threads":         {llamaOption{[]string{"-t", "--threads"}, "LLAMA_ARG_THREADS"}, "a thread count of", false},
	"threads_batch":   {llamaOption{[]string{"-tb", "--threads-batch"}, ""}, "a thread count for prompts of", false},
	"batch":           {llamaOption{[]string{"-b", "--batch-size"}, "LLAMA_ARG_BATCH"}, "a batch size of", false},
	"ubatch":          {llamaOption{[]string{"-ub", "--ubatch-size"}, "LLAMA_ARG_UBATCH"}, "a micro-batch size of", false},
	"cache_type_k":    {llamaOption{[]string{"-ctk", "--cache-type-k"}, "LLAMA_ARG_CACHE_TYPE_K"}, "the K cache type", false},
	"cache_type_v":    {llamaOption{[]string{"-ctv", "--cache-type-v"}, "LLAMA_ARG_CACHE_TYPE_V"}, "the V cache type", false},
	"flash_attention": {llamaOption{[]string{"-fa", "--flash-attn"}, "LLAMA_ARG_FLASH_ATTN"}, "flash attention", true},
	"gpu_layers":      {logOnly: true},
	"kv_unified":      {logOnly: true},
	"mmap":            {logOnly: true},
}

var (
	optionSlots    = llamaOption{[]string{"-np", "--parallel"}, "LLAMA_ARG_N_PARALLEL"}
	optionContext  = llamaOption{[]string{"-c", "--ctx-size"}, "LLAMA_ARG_CTX_SIZE"}
	optionLoadMode = llamaOption{[]string{"-lm", "--load-mode"}, "LLAMA_ARG_LOAD_MODE"}
)

// readSettings fills in engine.Settings, and returns what a launched server does
// not tell, and where it does not do as the plan asks. The caller holds l.mu.
func (l *llama) readSettings(engine *trace.Engine) (doubts []string) {
	var unread []string
	compare := func(option llamaOption, what, inForce string) {
		if asked, _ := l.option(option); differs(asked, inForce) {
			doubts = append(doubts, notInForce(option.flags[0]+" "+asked, "llama-server", what, inForce))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(llamaSettings)) {
		setting, logged := llamaSettings[key], l.log.settings[key]
		if logged == "auto" {
			logged = "" // what became of it was not understood
		}
		asked, _ := l.option(setting.llamaOption)
		if setting.logOnly || l.config.Attached || strings.HasPrefix(asked, "-") { // -1 means "choose"
			asked = ""
		}
		engine.Settings[key] = cmp.Or(logged, asked, trace.Unknown)
		absent := key == "kv_unified" || l.log.encoder && strings.HasPrefix(key, "cache_type") // old builds have no kv_unified
		if engine.Settings[key] == trace.Unknown && !absent {
			unread = append(unread, key)
		}
		compare(setting.llamaOption, setting.what, logged)
	}
	if l.config.Attached {
		return nil
	}
	if mode := l.log.settings["load_mode"]; mode != "" {
		engine.Settings["load_mode"] = mode
		compare(optionLoadMode, "the load mode", mode)
	}
	compare(optionSlots, "a slot count of", countText(engine.Slots))
	doubts = slices.Concat(doubts, l.contextDoubts(engine), l.layerDoubts(), l.log.refusals)

	for fact, known := range map[string]bool{
		"backend": engine.Backend != trace.Unknown, "context": engine.ContextPerSlot != nil, "slots": engine.Slots != nil,
	} {
		if !known {
			unread = append(unread, fact)
		}
	}
	if slices.Sort(unread); len(unread) > 0 {
		doubts = append(doubts, unreadFacts("llama-server", unread))
	}
	return doubts
}

// contextDoubts allows for the rounding up of each slot's share.
func (l *llama) contextDoubts(engine *trace.Engine) []string {
	const step = 256
	text, _ := l.option(optionContext)
	asked, _ := strconv.Atoi(text)
	if asked <= 0 || engine.ContextPerSlot == nil || engine.Slots == nil {
		return nil
	}
	isShare := func(slots int) bool {
		return *engine.ContextPerSlot >= asked/slots && *engine.ContextPerSlot <= asked/slots+step
	}
	if isShare(*engine.Slots) || isShare(1) && engine.Settings["kv_unified"] != "false" {
		return nil
	}
	return []string{notInForce("-c "+text, "llama-server", countText(engine.Slots)+" slot(s) of", countText(engine.ContextPerSlot)+" tokens")}
}

// layerDoubts compares -ngl with a log that says "20/29". No GPU at all has a warning of its own.
func (l *llama) layerDoubts() []string {
	asked, _ := l.option(optionGPULayers)
	placed, total, found := strings.Cut(l.log.settings["gpu_layers"], "/")
	wanted, err := strconv.Atoi(asked)
	if all, _ := strconv.Atoi(total); asked == "all" || wanted > all {
		wanted, err = all, nil
	}
	if !found || err != nil || l.log.backend() == "CPU" || !differs(strconv.Itoa(wanted), placed) {
		return nil
	}
	return []string{notInForce("-ngl "+asked, "llama-server", placed+" of "+total, "layers on the GPU")}
}
