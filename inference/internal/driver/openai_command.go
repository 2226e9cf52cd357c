package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"edgesoak/inference/internal/wire"
	"edgesoak/internal/format/gguf"
	"edgesoak/trace"
)

// maxModelFiles tells one model's folder from a folder of models.
const maxModelFiles = 1000

// modelFiles lists the file or folder that a command is given as its model. A path that only a container has gives none.
func modelFiles(path string) (files []string, err error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if header, err := gguf.ReadFile(path); err == nil {
		return header.ShardPaths(path)
	}
	if checkModelFile(path) == nil {
		return []string{path}, nil
	}
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch file := filepath.Join(path, name); {
		case err != nil:
			return fmt.Errorf("read the model's folder %s: %w", path, err)
		case len(files) > maxModelFiles:
			return fmt.Errorf("the model's folder %s has over %d files; name the folder of one model", path, maxModelFiles)
		case name != "." && entry.IsDir() && strings.HasPrefix(entry.Name(), "."): // such as .git and .cache
			return fs.SkipDir
		case checkModelFile(file) == nil: // Hugging Face's cache holds links
			files = append(files, file)
		}
		return nil
	})
	return files, err
}

// identifyLlama notes that the plan's command has started llama-server. That is then sent what kind = "llamacpp" sends.
func (o *openAI) identifyLlama(props llamaProps, engine *trace.Engine) {
	o.isLlama.Store(true)
	engine.Build, engine.Slots = wire.Brief(props.Build), positive(props.Slots)
	engine.ContextPerSlot = cmp.Or(positive(props.Slot.Context), engine.ContextPerSlot)
	if len(o.files) > 0 {
		header, _ := gguf.ReadFile(o.files[0]) // the server may know a newer format
		engine.Quantization = cmp.Or(header.Quantization, trace.Unknown)
	}
}

func (o *openAI) CountTokens(ctx context.Context, call Call) (int, error) {
	if !o.isLlama.Load() {
		return 0, errors.ErrUnsupported
	}
	return countLlamaTokens(ctx, o.client, chatFields(call))
}
