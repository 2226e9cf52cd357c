package driver

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"edgesoak/inference/internal/wire"
	"edgesoak/trace"
)

// OpenAI's two audio routes.
const (
	TranscriptionRoute = "/v1/audio/transcriptions"
	SpeechRoute        = "/v1/audio/speech"
)

// addressFlags are the flags that edgesoak sets for a speech server.
var addressFlags = []OwnedFlag{
	{Names: []string{"-m", "--model"}, Advice: "name the file with model"},
	{Names: []string{"--host", "--port"}, Advice: "edgesoak picks a port on 127.0.0.1; to use a server that already runs, set url"},
}

// audioServer is what the servers share that take one of the audio routes and nothing else.
type audioServer struct {
	config Config
	// route is OpenAI's name for the route that it serves.
	route string
}

// Files leaves out the model of an attached server, which does not say what it has loaded.
// That of a command may be a path inside its container.
func (a audioServer) Files() []string {
	path := a.config.path(a.config.Model)
	if a.config.Model == "" || a.config.Attached && (!a.config.Commanded || checkModelFile(path) != nil) {
		return nil
	}
	return []string{path}
}

func (a audioServer) checkModel() error {
	if !a.config.Attached && a.config.Model == "" {
		return errors.New("no model is named: set model to its file")
	}
	for _, path := range a.Files() {
		if err := checkModelFile(path); err != nil {
			return err
		}
	}
	return nil
}

func (a audioServer) Serves(route string) bool { return route == a.route }

// post sends a call to the server's own name for the route.
func (a audioServer) post(ctx context.Context, call Call, route string, fields map[string]any) trace.Request {
	if call.Route != a.route {
		return a.config.Client.Unsent(call.ID, call.Ready, errors.New("this server takes only "+a.route))
	}
	call.Route = route
	return postFields(ctx, a.config.Client, call, fields)
}

// describe gives the model's name and the plan's flags, since neither server tells its settings.
func (a audioServer) describe(engine *trace.Engine) {
	engine.Model = cmp.Or(wire.Brief(withoutFolder(a.config.Model)), trace.Unknown)
	args := slices.Clone(a.config.Args)
	for i, arg := range args {
		if filepath.IsAbs(arg) {
			args[i] = filepath.Base(arg)
		}
	}
	if len(args) > 0 {
		engine.Settings["args"] = strings.Join(args, " ")
	}
}
