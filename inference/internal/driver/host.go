package driver

import "context"

// Host is a server that keeps several models, and loads one when it is asked
// for it: Ollama, or llama-server as a router. Each loaded model runs in a
// process of its own, its runner.
type Host interface {
	// Load returns when the plan's model is in memory, and keeps it there.
	Load(ctx context.Context) error
	// Unload returns when the plan's model has left memory.
	Unload(ctx context.Context) error
	// Restore puts back the models that were loaded before the first Load or Unload.
	Restore(ctx context.Context) error
	// Loaded says whether the plan's model is in memory, and names the others that are.
	Loaded(ctx context.Context) (ours bool, others []string, err error)
	// RunnerFile is the name of a file on the runner's command line, or "".
	RunnerFile() string
}

// Hoster is a driver whose server may turn out to be a [Host].
type Hoster interface {
	// Host returns nil until the server is known to be one.
	Host() Host
}

// Foreseer knows what its server will ignore in a call, or do harm with.
type Foreseer interface {
	Foresee(call Call) []string
}
