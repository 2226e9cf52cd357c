package driver

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"edgesoak/inference/internal/wire"
	"edgesoak/trace"
)

// piper drives Piper's HTTP server.
type piper struct {
	audioServer

	mu       sync.Mutex
	ownRoute string
	info     piperInfo
	// build is asked for once, since that starts another Python.
	build     string
	askedOnce sync.Once
}

type piperInfo struct {
	Voice     struct{ Name string }
	Simulated bool
}

func newPiper(config Config) (Driver, error) {
	p := &piper{audioServer: audioServer{config, SpeechRoute}}
	if err := p.checkModel(); err != nil {
		return nil, err
	}
	if files := p.Files(); len(files) > 0 {
		if err := checkModelFile(files[1]); err != nil {
			return nil, fmt.Errorf("a voice is two files, so download its .onnx.json too: %w", err)
		}
	}
	return p, nil
}

// Files returns the voice and its settings.
func (p *piper) Files() []string {
	files := p.audioServer.Files()
	if len(files) > 0 {
		files = append(files, files[0]+".json")
	}
	return files
}

// isPython tells an interpreter, which must be told the module, from a command that starts the server itself.
func (p *piper) isPython() bool {
	command := p.config.Command
	return !p.config.Attached && strings.Contains(filepath.Base(command[len(command)-1]), "python")
}

func (p *piper) Launch(_ context.Context, port int) (args, env []string, err error) {
	if p.isPython() {
		args = []string{"-m", "piper.http_server"}
	}
	// By itself it would listen on every interface, and its ONNX Runtime would send telemetry.
	args = append(args, "--model", p.config.path(p.config.Model), "--host", "127.0.0.1", "--port", strconv.Itoa(port))
	return append(args, p.config.Args...), []string{"ORT_DISABLE_TELEMETRY=1"}, nil
}

// Ready also finds the route. An older server has no /info, and speaks at "/".
func (p *piper) Ready(ctx context.Context) error {
	var info piperInfo
	route, err := "/synthesize", lenientJSON(ctx, p.config.Client, "/info", &info)
	if notThisKind(err) {
		route, err = "/", p.config.Client.JSON(ctx, "/voices", nil, new(struct{}))
	}
	if notThisKind(err) {
		return Fatal{fmt.Errorf(`it answers neither /info nor /voices as Piper does (%w); for another server set kind = "openai"`, err)}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		p.ownRoute, p.info = route, info
	}
	return err
}

func (p *piper) Do(ctx context.Context, call Call) trace.Request {
	fields := map[string]any{"text": call.Fields["input"]}
	maps.Copy(fields, call.Fields)
	maps.DeleteFunc(fields, func(name string, _ any) bool { return name == "input" || name == "voice" || name == "response_format" })
	p.mu.Lock()
	route := p.ownRoute
	p.mu.Unlock()
	return p.post(ctx, call, route, fields)
}

// WaitIdle returns at once, since the server does not tell.
func (p *piper) WaitIdle(context.Context) error { return nil }

// piperVersions prints what does the work. The program's hash is only that of Python.
const piperVersions = `from importlib.metadata import distributions
print(", ".join(sorted(d.name + " " + d.version for d in distributions() if d.name and d.name.startswith(("piper", "onnxruntime")))))`

func (p *piper) Identify(ctx context.Context, engine *trace.Engine) error {
	p.describe(engine)
	p.askedOnce.Do(func() {
		if p.isPython() {
			versions, _, _ := p.config.Run(ctx, nil, "-c", piperVersions) // without them the build is unknown
			p.build = wire.Brief(string(versions))
		}
	})
	p.mu.Lock()
	defer p.mu.Unlock()
	if name := p.info.Voice.Name; name != "" && p.Files() == nil {
		engine.Model = wire.Brief(name)
	}
	if engine.Simulated = p.info.Simulated; p.build != "" {
		engine.Build = p.build
	}
	return nil
}
