// Package secret keeps keys, tokens and passwords out of what edgesoak stores.
// A secret cannot be told by its name, so the value of every variable counts as
// one, unless the setting is known to be harmless.
package secret

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	fingerprint = regexp.MustCompile(`^hidden:[0-9a-f]{16}$`)
	// tooPlain values are safe under any name. Hiding them would only make a plan hard to read.
	tooPlain = regexp.MustCompile(`^(?i:.{0,3}|true|false|auto|none)$`)
	// quantity is a count, a size, a duration or a list of devices, such as 4096, 5m or 0,1.
	quantity = regexp.MustCompile(`^-?\d{1,6}([.,-]\d{1,3}){0,8}(ms|[smhKMG])?$`)
)

// quantityPrefixes begin the variables of servers and maths libraries, in which a number is a setting.
var quantityPrefixes = []string{"LLAMA_ARG_", "GGML_", "OLLAMA_", "ARDANA_", "CUDA_", "OMP_", "GOMP_", "MKL_", "OPENBLAS_", "MALLOC_"}

// locations hold paths. They are harmless, and are no part of a set-up.
var locations = []string{
	"PATH", "HOME", "TMPDIR", "LD_LIBRARY_PATH", "PYTHONPATH", "VIRTUAL_ENV", "XDG_CACHE_HOME", "HF_HOME", "LLAMA_CACHE",
	"OLLAMA_MODELS", "ARDANA_HOME",
}

// wordSettings take a word or the name of a file.
var wordSettings = []string{
	"LANG", "LC_ALL", "TZ", "LD_PRELOAD", "RUST_LOG", "OMP_PROC_BIND", "OMP_PLACES", "OMP_WAIT_POLICY", "CUDA_MODULE_LOADING",
	"GGML_BACKEND_PATH", "OLLAMA_KV_CACHE_TYPE", "OLLAMA_LLM_LIBRARY", "OLLAMA_KEEP_ALIVE", "ARDANA_KEEP_ALIVE",
	"LLAMA_ARG_CACHE_TYPE_K", "LLAMA_ARG_CACHE_TYPE_V", "LLAMA_ARG_LOAD_MODE", "LLAMA_ARG_DEVICE", "LLAMA_ARG_SPLIT_MODE",
	"LLAMA_ARG_NUMA", "LLAMA_ARG_POOLING", "LLAMA_ARG_THINK", "LLAMA_ARG_SPEC_TYPE", "LLAMA_ARG_MMPROJ", "LLAMA_ARG_MODEL_DRAFT",
	"LLAMA_ARG_CHAT_TEMPLATE_FILE",
}

// Harmless reports whether a variable's value may be stored as it is. The name is empty for a command's argument.
func Harmless(name, value string) bool {
	isServerSetting := slices.ContainsFunc(quantityPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	return tooPlain.MatchString(value) || isServerSetting && quantity.MatchString(value) ||
		slices.Contains(locations, name) || slices.Contains(wordSettings, name)
}

// Fingerprint stands in for a value. Equal values have equal fingerprints on every machine.
func Fingerprint(value string) string {
	sum := sha256.Sum256([]byte(value))
	return fmt.Sprintf("hidden:%x", sum[:8])
}

// IsFingerprint reports whether text has the form that [Fingerprint] gives.
func IsFingerprint(text string) bool { return fingerprint.MatchString(text) }

// Shown returns a variable's value if it is harmless, and else its fingerprint.
func Shown(name, value string) string {
	if Harmless(name, value) || IsFingerprint(value) {
		return value
	}
	return Fingerprint(value)
}

// Setting returns how a variable enters the identity of a set-up, which is the same wherever its files lie.
// It reports false for a variable that only says where they lie.
func Setting(name, value string) (string, bool) {
	if strings.HasPrefix(value, "/") || strings.HasPrefix(value, "./") {
		value = value[strings.LastIndex(strings.TrimRight(value, "/"), "/")+1:]
	}
	return Shown(name, value), !slices.Contains(locations, name)
}
