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
	Root    string   `json:"root"`          // vLLM's: what it has loaded under this name
	Meta    struct {
		Context   int  `json:"n_ctx"` // llama.cpp's
		Simulated bool `json:"simulated"`
	} `json:"meta"`
}

// What some servers put in owned_by.
const (
	ownerLlama   = "llamacpp"
	ownerVLLM    = "vllm"
	ownerOllama  = "library"
	ownerRKLlama = "rkllama"
	ownerMLC     = "MLC-LLM"
)

func (m listedModel) isNotOllama() bool {
	return slices.Contains([]string{ownerLlama, ownerVLLM, ownerRKLlama, ownerMLC}, m.OwnedBy)
}

type modelList []listedModel

// choose finds the model of that name, or with no name takes the only one. It
// is not found, with no error, where the server may know it all the same.
func (l modelList) choose(name string) (model listedModel, found bool, err error) {
	switch matches := l.matching(name); {
	case len(l) == 0:
		return model, false, nil
	case name == "" && len(l) == 1:
		return l[0], true, nil
	case name == "":
		return model, false, fmt.Errorf("it has %d models, so the plan must set model to one of: %s", len(l), l.names())
	case len(matches) == 1:
		return matches[0], true, nil
	case len(matches) > 1:
		return model, false, fmt.Errorf("the plan's model %q could be any of %s; give the whole name", name, matches.names())
	case l.mayHideAliases():
		return model, false, nil
	}
	return model, false, fmt.Errorf("it serves %s, not the plan's model %q; load that model, or set model to what is served", l.names(), name)
}

// matching returns the models that fit a name best.
func (l modelList) matching(name string) modelList {
	for _, fits := range []func(listedModel) bool{
		func(m listedModel) bool { return m.ID == name || slices.Contains(m.Aliases, name) },
		func(m listedModel) bool { return bareName(m.ID) == bareName(name) },
		// A file may be named without some of its folders.
		func(m listedModel) bool {
			return strings.HasSuffix(bareName(m.ID), bareName(name)) || strings.HasSuffix(bareName(name), bareName(m.ID))
		},
		func(m listedModel) bool { return m.Root == name },
	} {
		matches := slices.DeleteFunc(slices.Clone(l), func(m listedModel) bool { return !fits(m) })
		if len(matches) > 0 {
			return slices.CompactFunc(matches, func(a, b listedModel) bool { return a.ID == b.ID })
		}
	}
	return nil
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

// bareName leaves out letter case, Ollama's default tag and a file's extension.
func bareName(name string) string {
	return path.Clean("/" + strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(name), ":latest"), ".gguf"))
}
