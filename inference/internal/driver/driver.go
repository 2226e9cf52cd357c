// Package driver holds what differs between kinds of server: how each is
// launched, asked whether it is ready, identified and sent a request. A new
// kind is one file and one row of [Kinds].
package driver

import (
	"context"
	"path/filepath"
	"slices"

	"edgesoak/inference/internal/wire"
	"edgesoak/trace"
)

// Kinds is the table of servers.
var Kinds = []Kind{
	{Name: "llamacpp", Binary: "llama-server", DropEnv: []string{"LLAMA_"}, Owned: llamaOwned, New: newLlama},
	{Name: "ardana", Binary: "ardana", DropEnv: []string{"ARDANA_"}, Owned: ardanaOwned, New: newArdana},
	{Name: "openai", New: newOpenAI},
	{Name: "ollama", Binary: "ollama", DropEnv: []string{"OLLAMA_", "LLAMA_"}, Owned: ollamaOwned, New: newOllama},
	{Name: "whispercpp", Binary: "whisper-server", Owned: whisperOwned, New: newWhisper},
	{Name: "piper", Binary: "python3", Owned: addressFlags, New: newPiper},
}

// Kind is a sort of server.
type Kind struct {
	Name string
	// Binary is the program's usual name. A kind without one is attached to, or started by the plan's own command.
	Binary string
	// DropEnv holds the prefixes of inherited variables that would act as flags.
	DropEnv []string
	// Owned lists the flags that a plan may not pass.
	Owned []OwnedFlag
	// New checks what it can without starting a server.
	New func(Config) (Driver, error)
}

// OwnedFlag is a flag that edgesoak sets itself, or could not work with.
type OwnedFlag struct {
	// Names may have a * for any text.
	Names []string
	// Env is the variable that stands for the flag, if there is one.
	Env    string
	Advice string // what to do instead
}

// Has reports whether a flag is among the names.
func (f OwnedFlag) Has(flag string) bool {
	return slices.ContainsFunc(f.Names, func(name string) bool {
		matches, _ := filepath.Match(name, flag) // the names are ours
		return matches
	})
}

// Config is what a driver is given.
type Config struct {
	// Attached says that the driver does not launch the server, and knows it only by asking.
	Attached bool
	// Commanded is set beside it if the plan's own command starts the server. Its log is then read too.
	Commanded bool
	// Command is what starts a server that the driver launches, before its arguments.
	Command []string
	// Model, Args and Env are the plan's, with paths relative to Dir.
	Model, Dir string
	Args       []string
	Env        map[string]string
	// Options are Ollama's, and Home is that of the user whom the server runs as.
	Options        map[string]any
	Home           string
	APIKey         string
	NewConnections bool
	// Client points at the server, and sends the key.
	Client *wire.Client
	// Run runs the server's binary to its end, with other arguments but as the
	// same user and with the plan's environment and then env. It is nil when
	// the server is attached and no binary was named.
	Run func(ctx context.Context, env []string, args ...string) (stdout, stderr []byte, err error)
}

// path makes one of the plan's paths absolute.
func (c Config) path(name string) string {
	if !filepath.IsAbs(name) {
		name = filepath.Join(c.Dir, name)
	}
	if absolute, err := filepath.Abs(name); err == nil {
		return absolute
	}
	return name
}

// Driver speaks to one server. Do may be called concurrently. A driver may
// also be any of the interfaces below.
type Driver interface {
	// Files returns the paths of the weights and tokenizer, as far as they are known.
	Files() []string
	// Ready asks once, and returns nil if the server would take a request. It is
	// asked again after any error but a refused key or a [Fatal].
	Ready(ctx context.Context) error
	// Identify fills in what it can find of a ready server. Files, Kind and
	// Attached are set already, and the other texts are trace.Unknown.
	Identify(ctx context.Context, engine *trace.Engine) error
	Do(ctx context.Context, call Call) trace.Request
	// WaitIdle returns once the server has no work left, or if it cannot tell.
	WaitIdle(ctx context.Context) error
}

// Launcher is the driver of a kind that has a Binary.
type Launcher interface {
	// Launch returns the arguments that follow the binary, the plan's among
	// them, and NAME=value pairs that the plan's environment may override. The
	// server must listen on 127.0.0.1:port. Its own time is not counted.
	Launch(ctx context.Context, port int) (args, env []string, err error)
}

// Restarter forgets what it knew of a server's last process. It is told when the plan's own command starts another.
type Restarter interface {
	Restart()
}

// LogReader is given each line that a launched server prints.
type LogReader interface {
	LogLine(line string)
}

// Tokenizer can count a prompt's tokens without running it.
type Tokenizer interface {
	CountTokens(ctx context.Context, call Call) (int, error)
}

// Unloader may drop its model while it runs.
type Unloader interface {
	Resident(ctx context.Context) (loaded, known bool)
}

// Counter keeps totals of its own, with the keys of trace.EventCounters.
type Counter interface {
	Counters(ctx context.Context) map[string]float64
}

// Warner has doubts about a set-up that do not stop it from running.
type Warner interface {
	Warnings() []string
}

// Fatal is an error of Ready that waiting will not mend.
type Fatal struct{ Cause error }

func (f Fatal) Error() string { return f.Cause.Error() }

func (f Fatal) Unwrap() error { return f.Cause }
