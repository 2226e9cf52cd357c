package driver

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"edgesoak/inference/internal/wire"
	"edgesoak/internal/format/gguf"
	"edgesoak/internal/format/systemone"
	"edgesoak/internal/sys/child"
	"edgesoak/trace"
)

// pulledModel is the reply of "ardana show --json", and what follows from it.
type pulledModel struct {
	Weights, Tokenizer, Runtime string
	Profile                     struct {
		Name           string
		IsolatedLevels bool            `json:"isolated_levels"`
		Decision       json.RawMessage // only an encoder has it
	}

	version      string
	shown        string // the whole reply, without folders and the day of the pull
	files        []string
	quantization string
}

func (p pulledModel) isolatesLevels() bool {
	encoder := len(p.Profile.Decision) > 0 && string(p.Profile.Decision) != "null"
	return p.Profile.IsolatedLevels && !encoder
}

func notPulled(model, detail string) error {
	if detail = wire.Brief(detail); detail != "" {
		detail = " (" + detail + ")"
	}
	return fmt.Errorf("the model %q is not pulled%s, and a test never downloads one; "+
		"as the user who runs the server, first run: ardana pull %s",
		model, detail, model)
}

func (a *ardana) askBinary() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	stdout, stderr, err := a.config.Run(ctx, systemone.OfflineEnv(), "--version")
	if err != nil {
		return fmt.Errorf("ardana does not run here (%w): %s", err, wire.Brief(string(stderr)))
	}
	version := wire.Brief(string(stdout))

	stdout, stderr, err = a.config.Run(ctx, systemone.OfflineEnv(), "show", a.config.Model, "--json")
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("ardana show did not end within a minute: %w", err)
	case err != nil:
		return notPulled(a.config.Model, string(stderr))
	}
	if a.pulled, err = readShown(stdout, a.config.Dir); err != nil {
		return err
	}
	// A model that is only in the catalogue is shown too, without weights.
	if a.pulled.Weights == "" {
		return notPulled(a.config.Model, "")
	}
	a.pulled.version = version
	if err := a.pulled.findFiles(); err != nil {
		return notPulled(a.config.Model, err.Error())
	}
	return nil
}

func readShown(reply []byte, dir string) (p pulledModel, err error) {
	var whole map[string]any
	if json.Unmarshal(reply, &p) != nil || json.Unmarshal(reply, &whole) != nil {
		return p, fmt.Errorf("ardana show did not print the expected JSON: %s", wire.Brief(string(reply)))
	}
	delete(whole, "pulled_at")
	for _, key := range []string{"weights", "tokenizer", "source"} {
		if path, ok := whole[key].(string); ok && (key != "source" || filepath.IsAbs(path)) {
			whole[key] = filepath.Base(path)
		}
	}
	for _, path := range []*string{&p.Weights, &p.Tokenizer} {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(dir, *path)
		}
	}
	shown, err := json.Marshal(whole)
	p.shown = string(shown)
	return p, err
}

// findFiles lists the weights, which for Candle are a folder of links, and the tokenizer.
func (p *pulledModel) findFiles() error {
	info, err := os.Stat(p.Weights)
	switch {
	case err != nil:
		return err
	case info.IsDir():
		err = fs.WalkDir(os.DirFS(p.Weights), ".", func(name string, _ fs.DirEntry, err error) error {
			path := filepath.Join(p.Weights, name)
			if info, statErr := os.Stat(path); statErr == nil && info.Mode().IsRegular() {
				p.files = append(p.files, path)
			}
			return err
		})
	default:
		header, _ := gguf.ReadFile(p.Weights) // Ardana may read a newer format than this code; the quantization is then unknown
		p.quantization = header.Quantization
		p.files, err = header.ShardPaths(p.Weights)
	}
	if err == nil && p.Tokenizer != "" && !slices.Contains(p.files, p.Tokenizer) {
		_, err = os.Stat(p.Tokenizer)
		p.files = append(p.files, p.Tokenizer)
	}
	return err
}

// listModels learns what an attached Ardana has pulled, because with its library
// on, a request for any other model would start a download.
func (a *ardana) listModels(ctx context.Context, health ardanaHealth) error {
	var list struct {
		Models []struct {
			Name    string
			Pulled  bool `json:"x_pulled"`
			Default bool `json:"x_default"`
		}
	}
	if err := a.config.Client.JSON(ctx, "/v1/models", nil, &list); err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.genuine, a.simulated, a.served = true, health.Simulated, []string{}
	for _, model := range list.Models {
		if model.Pulled {
			a.served = append(a.served, model.Name)
		}
		if model.Default {
			a.defaultModel = model.Name
		}
	}
	if name := a.config.Model; name != "" && !slices.Contains(a.served, name) {
		return Fatal{notPulled(name, "the server has: "+cmp.Or(strings.Join(a.served, ", "), "none"))}
	}
	return nil
}

func (a *ardana) Identify(_ context.Context, engine *trace.Engine) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	engine.Model = cmp.Or(a.config.Model, wire.Brief(a.defaultModel), trace.Unknown)
	engine.Build = cmp.Or(a.pulled.version, trace.Unknown)
	engine.Quantization = cmp.Or(a.pulled.quantization, trace.Unknown)
	engine.Simulated = a.simulated || strings.HasSuffix(a.pulled.version, "-simulated")

	settings := engine.Settings
	settings["connections"] = "reused"
	if a.config.NewConnections {
		settings["connections"] = "one for each request"
	}
	settings["timing_boundary"] = "dispatch to the last byte of the body; validation follows, untimed"
	settings["validation"] = systemone.ValidationRule
	settings["tolerances"] = "for any System One server"
	if a.genuine {
		engine.Slots, settings["tolerances"] = new(1), "Ardana's own rounding"
	}
	if p := a.pulled; p.Weights != "" {
		settings["show"], settings["runtime"], settings["profile"] = p.shown, p.Runtime, p.Profile.Name
		settings["isolated_levels"] = strconv.FormatBool(p.isolatesLevels())
	}
	if !a.config.Attached {
		settings["args"] = strings.Join(child.WithoutPaths(a.serveArgs()), " ")
	}
	return nil
}
