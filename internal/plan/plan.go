// Package plan turns a TOML plan and the files that it names into a checked
// [Plan]. It finds every fault before anything starts, and touches no device,
// model or server.
package plan

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"edgesoak/internal/format/usertext"
	"edgesoak/internal/plan/workload"
	"edgesoak/internal/record/manifest"
	"edgesoak/power"
	"edgesoak/trace"
)

// Plan is a test and the set-up to run it on, with every default filled in.
type Plan struct {
	Name string
	Dir  string // absolute; programs start here
	// Path and SitePath are absolute, and empty where there is no such file.
	Path, SitePath string
	// ReferencePath is absolute, and empty if the plan names no reference.
	ReferencePath string
	User          string // who children run as under root; empty for SUDO_USER

	// SiteName and Descriptions, by group, are only shown in reports.
	SiteName     string
	Descriptions map[string]string

	Test manifest.Test
	// HasSearch is true for a plan that [LoadSearch] is meant for.
	HasSearch bool

	Engines     []Engine // [engine] first, then in file order
	Product     *Product
	Background  []Background
	Meters      []power.Config // the first is the system's
	Probes      []Probe
	Board       manifest.BoardSettings
	Require     Require
	Limits      manifest.Limits
	Environment map[string]any
	Live        Live

	Interval, Flush time.Duration

	Inputs workload.Inputs
	// MissingClips is set only under [Options.MakingClips].
	MissingClips []workload.Clip
	// Warnings are what may be a mistake in the plan's files, but does not stop a run.
	Warnings []Fault
	// Files are the plan's files as they were read, by their names in a run folder. They
	// can hold secrets, so only [Plan.Copies] may be stored.
	Files map[string]string
	// Private is set if not everyone may read one of those files.
	Private bool

	originals    []string         // the files that hold what a copy hides
	lengthPlaces map[string]place // of each group's input_tokens
	// everyChat is the fidelity group that a reference is made for if the plan has none.
	everyChat manifest.Group
}

// The kinds of engine and of product.
const (
	KindLlamaCpp = "llamacpp"
	KindArdana   = "ardana"
	KindOpenAI   = "openai"
	KindOllama   = "ollama"
	KindCommand  = "command"
)

// Engine is a server to start (Command) or to attach to (URL).
type Engine struct {
	Name string
	Kind string
	// Command is the program, after any wrapper such as taskset. A program with
	// a folder in its name is an absolute path.
	Command []string
	// WholeCommand is set if that is the plan's command, to which no flag is added. Stop and Port may go with it.
	WholeCommand bool
	Stop         []string
	Port         int
	URL          string
	// Model is an absolute path for llama.cpp, or if it is a file that a command is given. Otherwise it is a name.
	Model            string
	Args             []string
	Env              []string // NAME=value, sorted
	APIKeyEnv        string
	ReadyTimeout     time.Duration // 0 for a URL, unless the plan sets it
	ReuseConnections bool
	// ContextTokens is what the user says that a server holds for each request, or 0.
	ContextTokens int
	// Options go with every request to Ollama, and with every audio request to another server.
	Options map[string]any
}

// Product is the product's own path in front of the engine.
type Product struct {
	Kind         string
	Command      []string // relative to Plan.Dir
	Resident     bool
	Env          []string // NAME=value, sorted
	URL          string
	Model        string
	APIKeyEnv    string
	ReadyTimeout time.Duration
	Files        []string // absolute paths of files and folders to hash
	MarkGroup    string
	// Background names the tasks that run from before it starts until the run ends.
	Background []string
}

// Background is other work on the board: a Command to start, or a Process to watch.
type Background struct {
	Name    string
	Command []string // relative to Plan.Dir
	Env     []string // NAME=value, sorted
	Process string
	// Ready, if set, is a command that succeeds once the task can be used.
	Ready        []string
	ReadyTimeout time.Duration
	// MarkGroup may send marks too, for a Process of another user.
	MarkGroup string
}

// Probe is a temperature file.
type Probe struct {
	Name string
	Path string
}

// Options change how a plan is loaded.
type Options struct {
	// Site is a file that replaces the plan's launch settings, meters, probes,
	// board settings, requirements, limits and environment.
	Site string
	// MakingReference leaves the reference file unread.
	MakingReference bool
	// MakingClips reads of the prompt file only which clips are missing.
	MakingClips bool
}

const maxPlanBytes = 1 << 20

// Load reads and checks a plan. Its error is a [Faults] unless a TOML file
// cannot be read at all.
func Load(path string, o Options) (*Plan, error) { return loadFile(path, o, true) }

// LoadForRecord is [Load] for a recording of telemetry alone, so a plan needs no
// engine, workload or group. An empty path gives the defaults.
func LoadForRecord(path string, o Options) (*Plan, error) {
	if path == "" {
		return (&loader{}).load(&usertext.File{Path: "record.toml"}, o)
	}
	return loadFile(path, o, false)
}

func loadFile(path string, o Options, needsLoad bool) (*Plan, error) {
	file, err := usertext.Read(path, maxPlanBytes)
	if err != nil {
		return nil, err
	}
	return (&loader{needsLoad: needsLoad}).load(file, o)
}

// Engine returns the engine of that name, or nil.
func (p *Plan) Engine(name string) *Engine {
	for i := range p.Engines {
		if p.Engines[i].Name == name {
			return &p.Engines[i]
		}
	}
	return nil
}

// loader holds a plan while it is read. It goes on after a fault, so that one
// pass shows them all.
type loader struct {
	plan            Plan
	faults          Faults
	needsLoad       bool
	makingReference bool
	makingClips     bool
	// shownDir is the plan's folder as the user typed it, for messages.
	shownDir string
	// builtin holds the files of a plan that is not on disk.
	builtin map[string]string
	// root is the plan with the site laid over it, and site is nil without one.
	root, site *table

	workload requestSettings
	slo      manifest.SLO
	// unsound holds the groups that had a fault, so that what depends on them
	// adds no fault that merely follows.
	unsound map[string]bool
}

func (l *loader) load(file *usertext.File, o Options) (*Plan, error) {
	l.shownDir, l.makingReference, l.makingClips = filepath.Dir(file.Path), o.MakingReference, o.MakingClips
	dir, err := filepath.Abs(l.shownDir)
	if err != nil {
		return nil, err
	}
	l.plan = Plan{Dir: dir, Files: map[string]string{}, lengthPlaces: map[string]place{}}
	l.notePrivate(file.Path)
	root := l.parse(l.reveal(file), dir)
	l.root = root
	if file.Raw != "" {
		l.plan.Files["plan.toml"] = file.Raw
	}
	if file.Raw != "" && l.builtin == nil {
		l.plan.Path = filepath.Join(dir, filepath.Base(file.Path))
	}
	if root != nil && o.Site != "" {
		if err := l.applySite(root, o.Site); err != nil {
			return nil, err
		}
	}
	if len(l.faults) == 0 {
		l.read(root, file.Path)
	}
	if len(l.faults) > 0 {
		return nil, l.faults.sorted()
	}
	return &l.plan, nil
}

// readFile reads a site file, or any file of a plan that is not on disk.
func (l *loader) readFile(path string, limit int64) (*usertext.File, error) {
	if l.builtin != nil {
		return &usertext.File{Path: path, Raw: l.builtin[path], Text: l.builtin[path]}, nil
	}
	file, err := usertext.Read(path, limit)
	if err != nil {
		return nil, err
	}
	l.notePrivate(path)
	return l.reveal(file), nil
}

func (l *loader) read(root *table, path string) {
	stem := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	l.plan.Name = root.name("name", usertext.SafeName(stem, "plan"))
	l.plan.User = root.text("user", "")
	l.plan.Test.Seed = int64(root.integer("seed", 1, 0, 1<<31-1))

	l.readSettings(root)
	l.readEngines(root)
	l.readBackground(root)
	l.readProduct(root.table("product"))
	l.checkTasks(root.table("idle"), l.plan.Test.IdleBackground)
	l.readMeters(root)
	l.readProbes(root)
	l.readWorkload(root.table("workload"))
	l.slo = readSLO(root.table("slo"), manifest.SLO{})
	l.readGroups(root)
	if l.makingClips {
		return // the rest is checked against the prompts
	}
	l.checkLengths()
	l.checkOptionsAreSent(root)
	l.warnOfLinesLeftOut()
	l.readCriteria(root)
	l.checkReference()
	l.plan.HasSearch = root.get("search") != nil // only LoadSearch reads it
	root.finish()

	if !l.needsLoad || root.misspelt {
		return
	}
	if len(l.plan.Engines) == 0 && l.plan.Product == nil {
		root.fault("", "the plan has nothing to test; add an [engine] or a [product] (edgesoak init writes an example)")
	}
	if !root.has("group") {
		root.fault("", `the plan has no load; add a [[group]] with a name, such as name = "B"`)
	}
}

func (l *loader) readSettings(root *table) {
	idle := root.table("idle")
	l.plan.Test.IdleMS = trace.Millis(idle.duration("duration", 30*time.Second, 0, maxDuration))
	l.plan.Test.IdleBackground = idle.texts("background")
	idle.finish()

	telemetry := root.table("telemetry")
	l.plan.Interval = telemetry.duration("interval", 100*time.Millisecond, 10*time.Millisecond, time.Minute)
	l.plan.Flush = telemetry.duration("flush", 2*time.Second, 50*time.Millisecond, 10*time.Minute)
	l.plan.Test.SyncMarkers = telemetry.flag("sync_markers", false)
	telemetry.finish()

	limits := root.table("limits")
	l.plan.Limits.MaxTemperatureC = limits.optionalNumber("max_temperature_c", 1, 150)
	limits.finish()

	l.plan.Require = readRequire(root.table("require"))
	l.readBoard(root.table("board"))
	l.plan.Live = readLive(root.table("live"))
	environment := root.table("environment")
	environment.optionalNumber("ambient_c", -100, 200)
	l.plan.Environment = environment.free()
}

// keep adds a byte copy under a name of its own. The record's files are
// SHA256SUMS, *.zst, *.html and two JSON files; the prefix and the suffix keep
// clear of them all, on a file system that ignores letter case too.
func (l *loader) keep(prefix, path, suffix, raw string) {
	stem := prefix + usertext.SafeName(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), "file")
	name := stem + suffix
	for n := 2; l.kept(name); n++ {
		name = fmt.Sprintf("%s-%d%s", stem, n, suffix)
	}
	l.plan.Files[name] = raw
}

func (l *loader) kept(name string) bool {
	for taken := range l.plan.Files {
		if strings.EqualFold(taken, name) {
			return true
		}
	}
	return false
}
