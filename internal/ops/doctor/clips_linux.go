package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"edgesoak/inference"
	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/format/wav"
	"edgesoak/internal/plan"
	"edgesoak/internal/plan/workload"
	"edgesoak/trace"
)

// KindVoice is the draft of a voice assistant's plan.
const KindVoice = "voice"

// voicePlaceholder stands in a drafted plan until the user names a voice.
const voicePlaceholder = "models/voice.onnx"

// ErrNoVoice says that a drafted plan does not name its voice yet.
var ErrNoVoice = errors.New("the plan names no voice yet")

// fileSetting is a key's value in a draft: the first file in dir that a pattern matches, or else one to change.
func fileSetting(dir, placeholder string, patterns ...string) string {
	for _, pattern := range patterns {
		if found, _ := fs.Glob(os.DirFS(dir), pattern); len(found) > 0 { // the patterns are ours
			return strconv.Quote(strings.Map(keepPrintable, found[0]))
		}
	}
	return fmt.Sprintf("%-25q # CHANGE THIS", placeholder)
}

// voiceSettings fills in the speech servers' files.
func voiceSettings(dir string) []string {
	python, _, _ := strings.Cut(fileSetting(dir, "python3", "venv/bin/python", ".venv/bin/python"), " #")
	return []string{
		"{{whisper}}", fileSetting(dir, "models/ggml-base.en.bin", "models/ggml-*.bin", "ggml-*.bin"),
		"{{voice}}", fileSetting(dir, voicePlaceholder, "models/*.onnx", "*.onnx"),
		"{{python}}", fmt.Sprintf("%-24s", strings.TrimSpace(python)),
	}
}

// MakeClips has a plan's own voice speak each clip that its prompt file names and that is not there. It returns how many it made.
func MakeClips(ctx context.Context, planPath string) (made int, err error) {
	p, err := plan.Load(planPath, plan.Options{MakingClips: true})
	if err != nil || len(p.MissingClips) == 0 {
		return 0, err
	}
	engine := speakerOf(p)
	if engine == nil {
		return 0, errors.New(`no group of the plan speaks, so it has no voice to make its clips with; add one with request = "voice"`)
	}
	if _, err := os.Stat(engine.Model); err != nil && engine.Model == filepath.Join(p.Dir, voicePlaceholder) {
		return 0, ErrNoVoice
	}
	spec, err := p.EngineSpec(*engine)
	if err != nil {
		return 0, err
	}
	server, err := inference.New(spec, trace.NewClock())
	if err == nil {
		_, err = server.Start(ctx, nil)
	}
	if err != nil {
		return 0, err
	}
	defer server.Stop()
	for _, clip := range p.MissingClips {
		// Two lines may name one clip.
		if err := makeClip(ctx, server, engine.Kind, clip); err == nil {
			made++
		} else if !errors.Is(err, fs.ErrExist) {
			return made, fmt.Errorf("make %s: %w", clip.Path, err)
		}
	}
	return made, nil
}

func speakerOf(p *plan.Plan) *plan.Engine {
	var name string
	for _, group := range p.Test.Groups {
		if name = cmp.Or(name, group.Speak); group.Kind == metrics.KindSpeech {
			name = cmp.Or(name, group.Engine)
		}
	}
	for _, engine := range p.Engines {
		if engine.Kind == plan.KindPiper {
			name = cmp.Or(name, engine.Name)
		}
	}
	return p.Engine(name)
}

func makeClip(ctx context.Context, server *inference.Server, kind string, clip workload.Clip) error {
	const patience = 5 * time.Minute
	var audio []byte
	call := inference.Call{Timeout: patience, Post: workload.SpeechRequest(clip.Transcript)}
	if kind == plan.KindPiper { // without its noise, the same text gives the same file
		call.Fields["noise_scale"], call.Fields["noise_w_scale"] = 0, 0
	}
	call.Validate = func(body []byte, _ *trace.Request) error {
		switch found, err := wav.Inspect(body); {
		case err != nil:
			return fmt.Errorf("the audio %w", err)
		case found.Silent:
			return errors.New("the audio is silent")
		}
		audio = body
		return nil
	}
	if err := inference.Failure(server.Do(ctx, call)); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(clip.Path), 0o755); err != nil {
		return err
	}
	return writeNew(clip.Path, audio)
}
