package plan

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"strings"

	"edgesoak/inference"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

// readOptions reads the options that Ollama or a speech server gets with every request.
func readOptions(engine *table, kind string) map[string]any {
	t := engine.table("options")
	if !t.present() {
		return nil
	}
	if kind == KindOpenAI || onlyRequest[kind] != "" {
		readSpeechOptions(t, kind)
	} else if kind != KindOllama {
		engine.fault("options", "%s", otherOptions)
	}
	for _, key := range t.keys() {
		switch key {
		case "num_predict":
			t.fault(key, "num_predict is set through max_tokens, outside options")
		case "num_ctx", "num_batch", "num_thread", "main_gpu":
			t.integer(key, 0, 0, 1<<24)
		case "num_gpu":
			t.integer(key, 0, -1, 1<<24)
		case "use_mmap":
			t.flag(key, false)
		}
	}
	return t.free()
}

// checkOllamaRequests refuses what Ollama has no route for.
func (d *declared) checkOllamaRequests(engine *Engine) {
	if d.Via == manifest.ViaServer && engine.Kind == KindOllama && (d.Kind == "rerank" || d.Kind == manifest.KindDecision) {
		d.t.fault("request", `%s is Ollama, which answers chats and embeddings, but no %s; name an engine of kind "llamacpp"`,
			engine.title(), d.Kind)
	}
}

// ollamaEngine returns the keys of an [engine] for a model of Ollama's. It starts a
// server of its own if the model is in a store here, and otherwise attaches to that in OLLAMA_HOST.
func ollamaEngine(name string, context int) (string, error) {
	keys := fmt.Sprintf("kind = %q\nmodel = %s\noptions = { num_ctx = %d }", KindOllama, quote(name), context)
	server, err := inference.New(inference.Spec{Kind: KindOllama, Model: name}, trace.NewClock())
	if host := os.Getenv("OLLAMA_HOST"); host != "" && (err != nil || len(server.Files()) == 0) {
		return fmt.Sprintf("%s\nurl = %s", keys, quote(ollamaURL(host))), nil
	}
	if err != nil {
		return "", fmt.Errorf("%s: no such file, and no model of Ollama's (%w); "+
			"--model takes the path of a .gguf file, or a name that 'ollama list' shows. "+
			"For an Ollama that already runs, set OLLAMA_HOST", name, err)
	}
	return keys, nil
}

// ollamaURL reads OLLAMA_HOST, which may leave out the scheme or the port, or name every address.
func ollamaURL(value string) string {
	value = strings.TrimSpace(value)
	if strings.Contains(value, "://") {
		return strings.Replace(value, "://0.0.0.0", "://127.0.0.1", 1)
	}
	host, port, err := net.SplitHostPort(value)
	if err != nil {
		host = strings.Trim(value, "[]")
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return "http://" + net.JoinHostPort(host, cmp.Or(port, "11434"))
}
