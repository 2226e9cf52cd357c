package inference

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"edgesoak/inference/internal/driver"
	"edgesoak/inference/internal/locate"
	"edgesoak/inference/internal/wire"
	"edgesoak/internal/sys/child"
	"edgesoak/trace"
)

// lookupTimeout bounds an untimed question. Some wait for a prefill to end.
const lookupTimeout = time.Minute

// Spec describes a server.
type Spec struct {
	Name string // for messages
	Kind string // one of [Kinds]
	// Command is the binary, with any arguments that must come first. If it is
	// empty, the kind's usual binary is looked for on the PATH.
	Command []string
	// WholeCommand says that Command and Args start the server as they are, for any kind. No flag
	// is added, and {port} and {model} are filled in: in them, in Env and in Stop.
	WholeCommand bool
	// Stop, if set, is a command that ends such a server. Port, if set, is the only one that it can listen on.
	Stop []string
	Port int
	// Model is a file for llama.cpp, whisper.cpp and Piper, and a name for the other kinds.
	Model string
	// URL attaches to a server that already runs, in place of launching one.
	URL    string
	APIKey string
	// Dir is the server's working folder, and what paths are relative to.
	Dir  string
	Args []string
	Env  map[string]string
	// Options go with every request to a server of kind "ollama", and with every audio request to any other.
	Options map[string]any
	// ReadyTimeout bounds the wait in [Server.Start]; 0 means ten minutes.
	ReadyTimeout time.Duration
	// User is who the server runs as; "" means the user behind sudo, if there is one.
	User string
	// NewConnections opens a connection for each decision, as is always done for each stream.
	NewConnections bool
	// Log takes the server's output, one whole line at a time.
	Log io.Writer
}

// Server is an inference server. Start and Stop must not be called at the same
// time; every other method may be called at any time.
type Server struct {
	spec   Spec
	clock  trace.Clock
	client *wire.Client
	driver driver.Driver
	// program starts the binary; its Command is empty if there is none.
	program child.Spec
	// runtime is set if the command is a "docker run", whose containers then carry label.
	runtime []string
	label   string
	track   func(pid int)
	port    int
	// portForwarded is set once the server is known not to hold its port itself.
	portForwarded bool
	// connected is set once the latest launch's port has taken a connection.
	connected bool

	mu       sync.Mutex
	life     *life // the latest
	found    locate.Found
	notFound error

	hashing sync.Mutex
	hashes  map[string]trace.File
}

// Kinds lists the kinds of server that can be driven.
func Kinds() []string {
	names := make([]string, len(driver.Kinds))
	for i, kind := range driver.Kinds {
		names[i] = kind.Name
	}
	return names
}

func findKind(name string) (driver.Kind, error) {
	if i := slices.Index(Kinds(), name); i >= 0 {
		return driver.Kinds[i], nil
	}
	return driver.Kind{}, fmt.Errorf("unknown kind of server %q; the kinds are %s", name, strings.Join(Kinds(), ", "))
}

// CheckArgs refuses the flags that edgesoak sets itself or could not work with.
func CheckArgs(kind string, args []string) error {
	found, err := findKind(kind)
	for _, arg := range args {
		for _, owned := range found.Owned {
			if name := driver.FlagName(arg); owned.Has(name) {
				return fmt.Errorf("%s cannot be among the args: %s", name, owned.Advice)
			}
		}
	}
	return err
}

// CheckEnv is like [CheckArgs] for the variables that stand for those flags.
func CheckEnv(kind string, env map[string]string) error {
	found, err := findKind(kind)
	for _, owned := range found.Owned {
		if _, set := env[owned.Env]; set && owned.Env != "" {
			return fmt.Errorf("%s cannot be in env: %s", owned.Env, owned.Advice)
		}
	}
	return err
}

// New checks a server's binary and model, and starts nothing.
func New(spec Spec, clock trace.Clock) (*Server, error) {
	s := &Server{spec: spec, clock: clock, hashes: map[string]trace.File{}, track: func(int) {}}
	if err := s.configure(); err != nil {
		return nil, s.explain(err)
	}
	return s, nil
}

func (s *Server) configure() error {
	spec := s.spec
	kind, err := findKind(spec.Kind)
	if err != nil {
		return err
	}
	if err := errors.Join(CheckArgs(spec.Kind, spec.Args), CheckEnv(spec.Kind, spec.Env)); err != nil && !spec.WholeCommand {
		return err
	}
	if s.client, err = wire.New(spec.APIKey, s.clock); err != nil {
		return err
	}
	command := spec.Command
	switch {
	case s.attached():
		err = s.client.SetURL(spec.URL)
	case spec.WholeCommand && len(command) == 0:
		err = errors.New("its command is empty")
	case kind.Binary == "" && !spec.WholeCommand:
		err = fmt.Errorf("a server of kind %q has no usual program: set command to what starts it, or start it and set url", kind.Name)
	default:
		if len(command) == 0 {
			command = []string{kind.Binary}
		}
		err = s.choosePort()
	}
	if err != nil {
		return err
	}

	config := driver.Config{
		Attached: s.attached() || spec.WholeCommand, Commanded: spec.WholeCommand,
		Model: spec.Model, Dir: spec.Dir, Args: spec.Args, Env: spec.Env, Options: spec.Options,
		APIKey: spec.APIKey, NewConnections: spec.NewConnections, Command: command, Client: s.client,
	}
	if spec.WholeCommand {
		if err := s.findProgram(slices.Concat(command, spec.Args), kind.DropEnv); err != nil {
			return err
		}
	} else if len(command) > 0 {
		if err := s.findProgram(command, kind.DropEnv); err == nil {
			config.Run, config.Home = s.run, s.program.User.Home
		} else if !s.attached() {
			return err
		}
	}
	s.driver, err = kind.New(config)
	return err
}

func (s *Server) findProgram(command, dropEnv []string) error {
	user, err := child.LookupUser(s.spec.User)
	if err != nil {
		return err
	}
	program := child.Spec{Command: slices.Clone(command), Dir: s.spec.Dir, DropEnv: dropEnv, User: user}
	for _, name := range slices.Sorted(maps.Keys(s.spec.Env)) {
		program.Env = append(program.Env, name+"="+s.spec.Env[name])
	}
	if program.Command[0], err = program.LookPath(); err != nil {
		return err
	}
	if program.Command, err = s.prepareContainer(program.Command); err != nil {
		return err
	}
	s.program = program
	return s.checkStop()
}

// command returns how to run the binary with args. The plan's variables win over env.
func (s *Server) command(args, env []string) child.Spec {
	spec := s.program
	spec.Command, spec.Env = slices.Concat(spec.Command, args), slices.Concat(env, spec.Env)
	return spec
}

func (s *Server) run(ctx context.Context, env []string, args ...string) (stdout, stderr []byte, err error) {
	result, err := child.Run(ctx, s.command(args, env), 1<<20)
	return result.Stdout, result.Stderr, err
}

func (s *Server) attached() bool { return s.spec.URL != "" }

func (s *Server) explain(err error) error {
	if s.spec.Name == "" {
		return err
	}
	return fmt.Errorf("server %q: %w", s.spec.Name, err)
}

// URL returns the server's address, without /v1. That of a launched server is
// known before Start, and changes only if another program takes its port.
func (s *Server) URL() string { return s.client.URL() }

// CountTokens returns the length of a call's prompt, template included, if the
// server can tell it without running the prompt.
func (s *Server) CountTokens(ctx context.Context, call Call) (int, bool) {
	tokenizer, ok := s.driver.(driver.Tokenizer)
	if !ok {
		return 0, false
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	count, err := tokenizer.CountTokens(ctx, call)
	return count, err == nil
}

// WaitIdle waits for work that outlived its request's timeout. It returns at
// once if the server is gone or cannot tell. A server that has hung is never
// idle, so ctx should have a deadline.
func (s *Server) WaitIdle(ctx context.Context) error { return s.driver.WaitIdle(ctx) }

// ShowsWork reports whether the server says when it is busy, so that the time
// which [Server.WaitIdle] takes is a measure of its work.
func (s *Server) ShowsWork(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	monitor, ok := s.driver.(interface{ ShowsWork(context.Context) bool })
	return ok && monitor.ShowsWork(ctx)
}

// Resident reports whether the model is in memory, if the server says.
func (s *Server) Resident(ctx context.Context) (loaded, known bool) {
	unloader, ok := s.driver.(driver.Unloader)
	if !ok {
		return false, false
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	return unloader.Resident(ctx)
}

// Counters returns the server's own totals, with the keys of
// [trace.EventCounters], or nil. Asking disturbs a busy server.
func (s *Server) Counters(ctx context.Context) map[string]float64 {
	counter, ok := s.driver.(driver.Counter)
	if !ok {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	return counter.Counters(ctx)
}

// Foresee returns what the server is known to ignore in a call, or to do harm
// with. It sends nothing, and knows most once the server has been ready.
func (s *Server) Foresee(call Call) []string {
	if foreseer, ok := s.driver.(driver.Foreseer); ok {
		return foreseer.Foresee(call)
	}
	return nil
}

// Warnings returns what looks wrong with the set-up but need not stop a run,
// such as GPU layers asked of a server that has no GPU. They are complete
// after [Server.Identify].
func (s *Server) Warnings() []string {
	if warner, ok := s.driver.(driver.Warner); ok {
		return warner.Warnings()
	}
	return nil
}
