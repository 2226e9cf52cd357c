package driver

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"edgesoak/inference/internal/wire"
)

// What Ollama takes for the parts that a name leaves out.
const (
	ollamaRegistry  = "registry.ollama.ai"
	ollamaNamespace = "library"
	ollamaTag       = "latest"
)

// fullOllamaName follows Ollama's own rule: smol is library/smol:latest, and
// never bob/smol or smol:135m. Letter case does not count.
func fullOllamaName(name string) string {
	parts := strings.Split(strings.ToLower(name), "/")
	if last := len(parts) - 1; !strings.Contains(parts[last], ":") {
		parts[last] += ":" + ollamaTag
	}
	defaults := []string{ollamaRegistry, ollamaNamespace}
	return strings.Join(append(defaults[:max(0, 3-len(parts))], parts...), "/")
}

// chooseOllamaModel finds a name among those of a store, or with no name takes the only one.
func chooseOllamaModel(names []string, name string) (at int, err error) {
	list := cmp.Or(wire.Brief(strings.Join(slices.Sorted(slices.Values(names)), ", ")), "no models")
	switch at = slices.IndexFunc(names, func(n string) bool { return fullOllamaName(n) == fullOllamaName(name) }); {
	case at >= 0:
		return at, nil
	case name == "" && len(names) == 1:
		return 0, nil
	case name == "" && len(names) > 1:
		return 0, fmt.Errorf("it has %d models, so the plan must set model to one of: %s", len(names), list)
	}
	return 0, fmt.Errorf("it has %s, not the plan's model %q; "+
		"set model to one that it has, or get that one first with ollama pull or ollama create, as a test never downloads", list, name)
}

// storedModel is a model that was found in a store on this machine.
type storedModel struct {
	store string
	files []string
}

// systemStores are where Ollama's installer, and some packages, have its service keep models.
var systemStores = []string{"/usr/share/ollama/.ollama/models", "/var/lib/ollama", "/var/lib/ollama/.ollama/models"}

// findStoredModel looks where the plan or the environment says, and otherwise in
// the usual stores. With no store in sight it finds nothing and returns no error:
// a wrapper script or a container may know of one.
func findStoredModel(config Config) (storedModel, error) {
	stores := append([]string{filepath.Join(config.Home, ".ollama", "models")}, systemStores...)
	if named := cmp.Or(config.Env["OLLAMA_MODELS"], os.Getenv("OLLAMA_MODELS")); named != "" {
		stores = []string{config.path(named)}
	}
	var first error
	for _, store := range stores {
		names, manifests := listStore(store)
		if len(names) == 0 {
			continue
		}
		at, err := chooseOllamaModel(names, config.Model)
		if err == nil {
			return storedModel{store, weightBlobs(store, manifests[at])}, nil
		}
		first = cmp.Or(first, fmt.Errorf("the store %s: %w; for another store, set OLLAMA_MODELS in env", store, err))
	}
	return storedModel{}, first
}

// listStore returns the models' names as Ollama shows them, and the path of each one's manifest.
func listStore(store string) (names, manifests []string) {
	folder := filepath.Join(store, "manifests")
	found, _ := fs.Glob(os.DirFS(folder), "*/*/*/*") // the pattern is well formed
	for _, manifest := range found {
		name := path.Dir(manifest) + ":" + path.Base(manifest)
		if short, ok := strings.CutPrefix(name, ollamaRegistry+"/"); ok {
			name = strings.TrimPrefix(short, ollamaNamespace+"/")
		}
		names, manifests = append(names, name), append(manifests, filepath.Join(folder, manifest))
	}
	return names, manifests
}

// weightBlobs returns the files of a manifest's weights, projector and adapters.
func weightBlobs(store, manifestPath string) (files []string) {
	const maxManifest = 1 << 20
	var manifest struct {
		Layers []struct{ MediaType, Digest string }
	}
	if info, err := os.Stat(manifestPath); err != nil || !info.Mode().IsRegular() || info.Size() > maxManifest {
		return nil
	}
	text, _ := os.ReadFile(manifestPath)
	_ = json.Unmarshal(text, &manifest) // the server will say what is wrong with it
	for _, layer := range manifest.Layers {
		if slices.Contains([]string{".model", ".projector", ".adapter"}, path.Ext(layer.MediaType)) {
			files = append(files, filepath.Join(store, "blobs", path.Base(strings.ReplaceAll(layer.Digest, ":", "-"))))
		}
	}
	return files
}
