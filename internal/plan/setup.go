package plan

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"

	"edgesoak/inference"
	"edgesoak/internal/format/usertext"
	"edgesoak/internal/record/manifest"
	"edgesoak/power"
)

const (
	maxEngines          = 8
	maxDevices          = 32 // each of meters, probes and background tasks
	defaultReadyTimeout = 10 * time.Minute
)

func (l *loader) readEngines(root *table) {
	if main := root.table("engine"); main.present() {
		l.readEngine(manifest.DefaultEngine, main)
	}
	further := root.table("engines")
	for _, name := range further.keys() {
		engine := l.table("[engines."+name+"]", further.fields[name])
		switch {
		case !engine.present():
			further.fault(name, "%s stands directly in [engines]; head each further server [engines.NAME], or the only one [engine]", name)
			root.misspelt = true
		case !usertext.ValidName(name):
			engine.fault("", "the name %s", usertext.NameAdvice(name))
		case l.plan.Engine(name) != nil || name == manifest.ViaProduct:
			engine.fault("", "the name %q is kept for the plan's [engine] and [product]; choose another", name)
		case len(l.plan.Engines) == maxEngines:
			engine.fault("", "a plan may have at most %d engines", maxEngines)
		default:
			l.readEngine(name, engine)
		}
	}
}

// readyTimeout is 0 for a url that the plan gives no time: when nothing listens
// there, the user should hear of it in seconds.
func (t *table) readyTimeout() time.Duration {
	fallback := defaultReadyTimeout
	if t.has("url") {
		fallback = 0
	}
	return t.duration("ready_timeout", fallback, time.Millisecond, 24*time.Hour)
}

var defaultPrograms = map[string]string{
	KindLlamaCpp: "llama-server", KindArdana: "ardana", KindOllama: "ollama", KindWhisperCpp: "whisper-server", KindPiper: "python3",
}

func (l *loader) readEngine(name string, t *table) {
	e := Engine{
		Name:         name,
		Kind:         t.choice("kind", KindLlamaCpp, inference.Kinds()...),
		Command:      t.command("binary"),
		URL:          t.url(),
		Model:        t.text("model", ""),
		Args:         t.arguments("args"),
		Env:          t.env(),
		APIKeyEnv:    t.apiKeyEnv(),
		ReadyTimeout: t.readyTimeout(),
	}
	e.ReuseConnections = t.flag("reuse_connections", e.Kind == KindArdana)
	e.Options = readOptions(t, e.Kind)
	if e.ContextTokens = t.integer("context_tokens", 0, 1, 1<<24); e.Kind != KindOpenAI {
		t.refuse(`is for kind = "openai"; other servers tell their context themselves`, "context_tokens")
	}
	readCommand(t, &e)
	t.finish()

	switch {
	case e.WholeCommand:
		checkCommand(t, &e)
	case t.has("url") && e.Kind == KindArdana:
		// Its binary still tells the version and where the model's files are.
		t.refuse("cannot go with url: edgesoak either starts a server or attaches to one", "args")
	case t.has("url"):
		t.refuse("cannot go with url: edgesoak either starts a server or attaches to one", "binary", "args", "env")
	case e.Kind == KindOpenAI:
		t.need("url", `"http://127.0.0.1:11434", or a command that starts the server`)
	case e.Kind == KindArdana:
		t.need("model", `"decider:2b"`)
	case e.Kind == KindOllama:
		t.need("model", `"qwen3:1.7b"`)
	case e.Kind == KindWhisperCpp:
		t.need("model", `"models/ggml-base.en.bin"`)
	case e.Kind == KindPiper:
		t.need("model", `"models/en_US-ljspeech-medium.onnx"`)
	default:
		t.need("model", `"models/assistant.gguf"`)
	}
	if e.URL == "" && len(e.Command) == 0 {
		e.Command = []string{defaultPrograms[e.Kind]}
	}
	// A flag that holds a secret has been refused already.
	if err := inference.CheckArgs(e.Kind, slices.DeleteFunc(slices.Clone(e.Args), secretFlag)); err != nil && !e.WholeCommand {
		t.fault("args", "%v", err)
	}
	for _, pair := range e.Env {
		if name, value, _ := strings.Cut(pair, "="); !looksSecret(name) && !e.WholeCommand {
			if err := inference.CheckEnv(e.Kind, map[string]string{name: value}); err != nil {
				t.fault("env", "%v", err)
			}
		}
	}
	for _, arg := range e.Args {
		if flag, value, joined := strings.Cut(arg, " "); joined && strings.HasPrefix(flag, "-") && flag == flagOf(arg) && !secretFlag(arg) {
			t.fault("args", "args are not read by a shell, so %q is one word; write %q, %q", arg, flag, value)
		}
	}
	if len(e.Command) > 0 && strings.Contains(e.Command[0], "/") && !e.WholeCommand {
		e.Command[0] = t.absolute("binary", e.Command[0])
	}
	if e.Kind == KindLlamaCpp || onlyRequest[e.Kind] != "" && e.URL == "" {
		e.Model = t.absolute("model", e.Model)
	}
	if e.ReuseConnections && e.Kind != KindArdana {
		t.fault("reuse_connections", "reuse_connections is for Ardana; a streamed request always has a connection of its own")
	}
	l.plan.Engines = append(l.plan.Engines, e)
}

func (l *loader) readProduct(t *table) {
	if !t.present() {
		return
	}
	kind := KindCommand
	if t.has("url") {
		kind = KindOpenAI
	}
	p := &Product{
		Kind:         t.choice("kind", kind, KindCommand, KindOpenAI),
		Command:      t.command("command"),
		Resident:     t.flag("resident", false),
		Env:          t.env(),
		URL:          t.url(),
		Model:        t.text("model", ""),
		APIKeyEnv:    t.apiKeyEnv(),
		ReadyTimeout: t.readyTimeout(),
		Background:   t.texts("background"),
		MarkGroup:    t.text("mark_group", ""),
	}
	for _, path := range t.texts("files") {
		p.Files = append(p.Files, t.absolute("files", path))
	}
	t.finish()

	if p.Kind == KindCommand {
		t.need("command", `["./ask"]`)
		t.refuse(`is for a product of kind "openai"`, "url", "model", "api_key_env")
	} else {
		t.need("url", `"http://127.0.0.1:9000"`)
		t.refuse(`is for a product of kind "command"; one with a url must already be running`, "command", "resident", "env")
	}
	l.checkTasks(t, p.Background)
	l.plan.Product = p
}

func (l *loader) readBackground(root *table) {
	taken := map[string]place{}
	for _, t := range root.tables("background", maxDevices) {
		task := Background{Name: t.ownName("background", "", taken), Command: t.command("command"), Env: t.env(), Process: t.text("process", "")}
		task.MarkGroup = t.text("mark_group", "")
		if other := l.plan.MarkGroup(); other != "" && task.MarkGroup != "" && other != task.MarkGroup {
			t.fault("mark_group", "a run has one socket for marks, and it already belongs to the group %q", other)
		}
		if task.Ready = t.command("ready"); t.has("ready") {
			task.ReadyTimeout = t.readyTimeout()
		}
		t.finish()
		t.need("name", `"camera"`)
		if t.has("process") {
			t.refuse("cannot go with process: edgesoak either starts a task or watches one", "command", "env")
		} else {
			t.need("command", `["./capture"], or process = "NAME" for one that already runs`)
		}
		l.plan.Background = append(l.plan.Background, task)
	}
}

func (l *loader) readProbes(root *table) {
	taken := map[string]place{}
	for _, t := range root.tables("probe", maxDevices) {
		probe := Probe{Name: t.ownName("probe", "", taken), Path: t.absolute("path", t.text("path", ""))}
		t.finish()
		t.need("name", `"case"`)
		t.need("path", `"/sys/bus/w1/devices/28-0123/temperature"`)
		l.plan.Probes = append(l.plan.Probes, probe)
	}
}

func (l *loader) readMeters(root *table) {
	taken := map[string]place{}
	ports := map[string]string{}
	for _, t := range root.tables("power", maxDevices) {
		before := len(l.faults)
		driver := t.choice("driver", "", power.Drivers()...)
		name := t.ownName("meter", driver, taken)
		var meter power.Config
		for field, value := range reflect.ValueOf(&meter).Elem().Fields() {
			if key := field.Tag.Get("toml"); key != "name" && key != "driver" {
				t.fill(key, value.Addr().Interface())
			}
		}
		meter.Name, meter.Driver, meter.Port = name, driver, t.absolute("port", meter.Port)
		t.finish()
		if other, shared := ports[meter.Port]; shared && meter.Port != "" {
			t.fault("port", "meter %s already has this port; each needs its own", other)
		}
		ports[meter.Port] = name
		if err := meter.Check(); err != nil && len(l.faults) == before {
			key, _ := errors.AsType[*power.KeyError](err)
			t.fault(cmp.Or(key, &power.KeyError{}).Key, "%v", err)
		}
		l.plan.Meters = append(l.plan.Meters, meter)
	}
}

// fill reads a key into a field of a [power.Config], whose own check knows the ranges.
func (t *table) fill(key string, field any) {
	if t.get(key) == nil {
		return
	}
	switch field := field.(type) {
	case *string:
		// Space matters here: a terminator may be just "\n".
		text, ok := t.fields[key].value.(string)
		if *field = text; !ok {
			t.wrongType(key, t.fields[key], "text in quotes")
		}
	case *[]string:
		*field = t.texts(key)
	case *bool:
		*field = t.flag(key, false)
	case **int:
		*field = new(t.integer(key, 0, 0, 1<<31-1))
	case **float64:
		*field = t.optionalNumber(key, -1e12, 1e12)
	default:
		t.fault(key, "%s cannot be set in a plan", key)
	}
}
