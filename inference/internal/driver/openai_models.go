package driver

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"edgesoak/inference/internal/wire"
)

// listedModel is an entry of /v1/models.
type listedModel struct {
	ID      string   `json:"id"`
	Aliases []string `json:"aliases"` // llama.cpp's
	OwnedBy string   `json:"owned_by"`
	Context int      `json:"max_model_len"` // vLLM's
	Meta    struct {
		Context   int  `json:"n_ctx"` // llama.cpp's
		Simulated bool `json:"simulated"`
	} `json:"meta"`
}

// What llama-server, vLLM and Ollama put in owned_by.
const (
	ownerLlama  = "llamacpp"
	ownerVLLM   = "vllm"
	ownerOllama = "library"
)

type modelList []listedModel

// choose finds the model of that name, or with no name takes the only one. It
// is not found, with no error, where the server may know it all the same.
func (l modelList) choose(name string) (model listedModel, found bool, err error) {
	switch at := l.index(name); {
	case len(l) == 0:
		return model, false, nil
	case name == "" && len(l) == 1:
		return l[0], true, nil
	case name == "":
		return model, false, fmt.Errorf("it has %d models, so the plan must set model to one of: %s", len(l), l.names())
	case at >= 0:
		return l[at], true, nil
	case l.mayHideAliases():
		return model, false, nil
	}
	return model, false, fmt.Errorf("it serves %s, not the plan's model %q; load that model, or set model to what is served", l.names(), name)
}

func (l modelList) index(name string) int {
	if at := slices.IndexFunc(l, func(m listedModel) bool { return m.ID == name || slices.Contains(m.Aliases, name) }); at >= 0 {
		return at
	}
	return slices.IndexFunc(l, func(m listedModel) bool { return sameModel(m.ID, name) })
}

// mayHideAliases is true of a gateway. A server of one model answers any name with that one.
func (l modelList) mayHideAliases() bool {
	listsAll := func(m listedModel) bool {
		return m.OwnedBy == ownerLlama || m.OwnedBy == ownerVLLM || m.OwnedBy == ownerOllama
	}
	return len(l) > 1 && !slices.ContainsFunc(l, listsAll)
}

func (l modelList) names() string {
	names := make([]string, len(l))
	for i, model := range l {
		names[i] = withoutFolder(model.ID)
	}
	slices.Sort(names) // they become part of the set-up's identity
	return wire.Brief(strings.Join(names, ", "))
}

func withoutFolder(name string) string {
	if path.IsAbs(name) {
		return path.Base(name)
	}
	return name
}

// sameModel allows for letter case, Ollama's default tag, and a file that is
// named without its extension or some of its folders.
func sameModel(a, b string) bool {
	bare := func(name string) string {
		return path.Clean("/" + strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(name), ":latest"), ".gguf"))
	}
	return strings.HasSuffix(bare(a), bare(b)) || strings.HasSuffix(bare(b), bare(a))
}
