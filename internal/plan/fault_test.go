package plan

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"edgesoak/internal/format/usertext"
	"edgesoak/internal/record/manifest"
)

// base has lines 1 to 10, so a case's own text starts on line 11.
const base = `[engine]
model = "m.gguf"
[engines.decider]
kind = "ardana"
model = "decider:2b"
[workload]
prompts = "prompts.jsonl"
decisions = ["refund.json"]
[[group]]
name = "B"
`

func faultsOf(t *testing.T, files map[string]string, o Options) Faults {
	t.Helper()
	folder(t, files)
	_, err := Load("plan.toml", o)
	faults, ok := errors.AsType[Faults](err)
	if !ok {
		t.Fatalf("got %v, want faults", err)
	}
	return faults
}

// wantOnly also shows that one mistake does not set off others.
func wantOnly(t *testing.T, faults Faults, where, words string) {
	t.Helper()
	if len(faults) != 1 || !strings.HasPrefix(faults[0].String(), where+": ") || !strings.Contains(faults[0].Message, words) {
		t.Errorf("got:  %v\nwant: %s: … %s …", faults, where, words)
	}
}

func TestAClassAmongPromptsThatHaveNoneIsToBeRemoved(t *testing.T) {
	files := map[string]string{"plan.toml": base + "classes = ['short']", "prompts.jsonl": `{"prompt": "Hello?"}`}
	wantOnly(t, faultsOf(t, files, Options{}), "plan.toml:11", "remove classes to send them all")
}

func criterion(group, metric, bound string) string {
	return "[[criterion]]\ngroup = '" + group + "'\nmetric = '" + metric + "'\n" + bound + "\n"
}

func TestEachMistakeGivesOneFaultWithItsLine(t *testing.T) {
	const other, attached = "[[group]]\nname = 'X'\n", "[engines.far]\nurl = 'http://127.0.0.1:1'\n"
	for _, c := range []struct{ text, line, words string }{
		{"reqests = 5", "11", `unknown key "reqests"; did you mean "requests"?`},
		{"seed = 5", "11", "goes above the first table"},
		{"[telemtry]", "11", `did you mean "telemetry"?`},
		{"slo = { ttfb = '1s' }", "11", `did you mean "ttft"?`},
		{"[group.slo]\n\ndeadlin = '1s'", "13", `group B: slo: unknown key "deadlin"`},
		{"requests = '5'", "11", `must be a number, not the text "5"`},
		{"requests = 1.5", "11", "a whole number"},
		{"requests = 0", "11", "from 1 to"},
		{"duration = 30", "11", "with its unit"},
		{"duration = 30s", "11", "need quotes"},
		{"duration = '-1s'", "11", "from 1 ms to 90 d"},
		{"rate = 0,5", "11", "decimal point"},
		{"rate = nan", "11", "must be from"},
		{"cache = “hit”", "11", "straight quotes"},
		{"name = 'C'", "11", "not valid TOML"},
		{"start = 'Cold'", "11", `did you mean "cold"?`},
		{"classes = ['shrot']", "11", `did you mean "short"?`},
		{"concurrency = [\n1,\n2,\n2]", "14", "lists 2 twice"},
		{"rate = 1\nconcurrency = 2", "12", "closed loop"},
		{"arrival = 'constant'", "11", "add a rate"},
		{"requests = 4\nconcurrency = 8", "11", "would never load the server with 8"},
		{"requests = 4\nconcurrency = [1, 8, 2]", "11", "would never load the server with 8"},
		{"drop_caches = true", "11", `needs start = "cold"`},
		{"start = 'cold'\nconcurrency = 2", "12", "one request at a time"},
		{"start = 'cold'\nengine = 'far'\n" + attached, "11", "attaches to a running one"},
		{"tool = 'llama-bench'\nengine = 'far'\n" + attached, "11", "has to start [engines.far] itself"},
		{"cache = 'hit'\nmix = { short = 1 }", "12", "one prompt again and again"},
		{"classes = ['short']\nmix = { short = 1 }", "11", "cannot go with mix"},
		{"via = 'product'", "11", "needs a [product]"},
		{"engine = 'decidr'", "11", `did you mean "decider"?`},
		{"engine = 'decider'\nmax_tokens = 5", "12", "does not apply to decisions"},
		{"engine = 'decider'\nslo = { ttft = '1s' }", "12", "use deadline"},
		{"background = ['camera']", "11", "there are none"},
		{"sampling = { temprature = 1 }", "11", `did you mean "temperature"?`},
		{"sampling = { n_predict = 1 }", "11", "set through max_tokens"},
		{"steady = { after = '1m' }", "11", "needs a timed group"},
		{"duration = '1m'\nsteady = { after = '1m' }", "12", "after the group has ended"},
		{"duration = '1h'\nsteady = { slope_c_per_min = 0.1, hold = '1m' }", "12", "at least as long"},
		{"cooldown = { timeout = '1m' }", "11", "to_c is missing"},
		{"tool = 'ardana-run'", "11", `needs an engine of kind "ardana"`},
		{"tool = 'llama-bench'\nconcurrency = 2", "12", "does not apply to a tool"},
		{"tool = 'llama-bench'\ntool_args = ['-t', '2,4']", "12", "several tests"},
		{"[limits]\n[limits] # a stop: it ends the load", "12", "move these keys into the first table"},
		{"[[group]]\nname = 'B'", "12", "already used on line 10"},
		{"[[group]]\nname = 'warmup'", "12", "kept for the run's own"},
		{"[[group]]\nname = 'a b'", "12", `such as "a-b"`},
		{"[[group]]\nrequests = 1", "11", "name is missing"},
		{"with = ['B']", "11", "this group itself"},
		{other + "repeat = ['b']\nduration = '1m'", "13", `did you mean "B"?`},
		{other + "repeat = ['B']", "11", "duration is missing"},
		{other + "repeat = ['B']\nduration = '1m'\nthink = '1s'", "15", "does not apply to a repeat"},
		{"start = 'cold'\n" + other + "repeat = ['B']\nduration = '1m'", "14", "B is cold"},
		{"rate = 1\n" + other + "repeat = ['B']\nduration = '1m'", "14", "open loop"},
		{"concurrency = [1, 2]\n" + other + "with = ['B']", "14", "B is a sweep"},
		{other + "start = 'cold'\nwith = ['B']", "14", "stops after every request"},
		{"[engines.main]\nmodel = 'm'", "11", "kept for the plan's [engine]"},
		{"[engines.x]\nkind = 'openai'", "11", "url is missing"},
		{"[engines.x]\nurl = 'localhost:8080'", "12", "must be an HTTP address"},
		{"[engines.x]\nmodel = 'm'\nargs = ['--port', '1']", "13", "picks a free port"},
		{"[engines.x]\nmodel = 'm'\nargs = ['-c 4096']", "13", `write "-c", "4096"`},
		{"[engines.x]\nmodel = 'm'\nargs = '-c 4096'", "13", "must be a list"},
		{attached + "command = ['serve', '{port}']", "12", "for a fixed port, set port"},
		{attached + "stop = ['halt']", "13", "goes with command"},
		{"[engines.x]\ncommand = ['serve']", "12", "nothing tells the server its port"},
		{"[engines.x]\ncommand = ['serve', '{model}', '{port}']", "11", "model is missing"},
		{"[engines.x]\ncommand = ['docker', 'run', '--pull=always', 'image', '{port}']", "12", "never pulls"},
		{attached + "args = ['-c', '1']", "13", "cannot go with url"},
		{"[product]\ncommand = 'python3 ask.py'", "12", "not read by a shell"},
		{"[[background]]\nname = 'c'", "11", "command is missing"},
		{"[power]\ndriver = 'ina226'", "11", "double brackets"},
		{"[[power]]\ndriver = 'ina266'", "12", `did you mean "ina226"?`},
		{"[[power]]\ndriver = 'ina226'\nbus = 1\naddress = 0x41\nshunt_ohms = 10", "15", "it is in ohms"},
		{"[environment]\nhumidity = inf", "12", "a finite number"},
		{"[environment]\nambient_c = '35'", "12", "must be a number"},
		{"[require]\nmodel_sha256 = 'abc'", "12", "hex digits"},

		{criterion("b", "ttft_ms.p50", "max = 1"), "12", `did you mean "B"?`},
		{criterion("B", "ttft_ms.p90", "max = 1"), "13", "ttft_ms.p50, ttft_ms.p95, ttft_ms.p99"},
		{criterion("B", "ttft.p95", "max = 1"), "13", `did you mean "ttft_ms.p95"?`},
		{criterion("B", "ttft_ms", "max = 1"), "13", "ttft_ms.p50"},
		{criterion("B", "ttft_ms.p50", ""), "11", "max is missing"},
		{criterion("B", "ttft_ms.p50", "min = 2\nmax = 1"), "14", "nothing could pass"},
		{criterion("B", "failure_rate", "max = 5"), "14", "5 % is written 0.05"},
		{criterion("B", "steady.tpot_ms.p50", "max = 1"), "13", "no steady rule"},
		{criterion("B", "probes.case.max", "max = 1"), "13", `no probe "case"`},
		{criterion("B", "classes.tiny.ttft_ms.p50", "max = 1"), "13", "only long, short"},
		{criterion("B", "meters.dc.mean_w", "max = 1") + "[[power]]\ndriver = 'hwmon'", "13", `no meter "dc"`},
		{"length = 'fixed'\nclasses = ['long']\n" + criterion("B", "answer_pass_rate", "min = 1"), "15", "has expect or forbid"},
		{criterion("B", "answer_pass_rate", "min = 1\nmin_samples = 4"), "15", "counts distinct prompts"},
		{"classes = ['long']\n" + criterion("B", "answer_pass_rate", "min = 1"), "14", "has expect or forbid"},
		{"engine = 'decider'\n" + criterion("B", "ttft_ms.p50", "max = 1"), "14", "not streamed"},
		{"tool = 'llama-bench'\n" + criterion("B", "tool.decode.mean", "min = 1"), "14", `did you mean "decode_tokens_per_s"?`},
		{"tool = 'llama-bench'\n" + criterion("B", "tool.decode_tokens_per_s", "min = 1"), "14", "tool.decode_tokens_per_s.mean"},
		{other + "repeat = ['B']\nduration = '1m'\n" + criterion("X", "ttft_ms.p50", "max = 1"), "17", "one of its parts"},
		{other + "with = ['B']\n" + criterion("B", "ttft_ms.p50", "max = 1"), "15", `reported as "X/B"`},
		{"duration = '20m'\nsteady = { slope_c_per_min = 0.1 }\n" + criterion("B", "steady.ttft_ms.p50", "max = 1"), "15", "at least twice"},
		{"requests = 58\n" + criterion("B", "ttft_ms.p95", "max = 1"), "14", "needs 59 samples, and group B gives at most 58"},
		{"requests = 299\n" + criterion("B", "failure_rate", "max = 0.01"), "14", "needs 300 samples"},
		{"requests = 8\n" + criterion("B", "classes.long.ttft_ms.p50", "max = 1"), "14", "at most 4"},
		{"requests = 8\n" + criterion("B", "answer_pass_rate", "min = 1"), "14", "at most 4"},
		{"requests = 20\nmix = { short = 4, long = 1 }\n" + criterion("B", "classes.long.ttft_ms.p50", "max = 1"), "15", "at most 4"},
		{"rate = [9, 1]\narrival = 'constant'\nduration = '20s'\n" + criterion("B", "ttft_ms.p95", "max = 1"), "16",
			"group B/1 gives at most 21; raise its duration"},
	} {
		t.Run(c.words, func(t *testing.T) {
			wantOnly(t, faultsOf(t, map[string]string{"plan.toml": base + c.text}, Options{}), "plan.toml:"+c.line, c.words)
		})
	}
}

func TestWhatIsJustEnoughLoads(t *testing.T) {
	for _, text := range []string{
		"requests = 59\n" + criterion("B", "ttft_ms.p95", "max = 1"),
		"requests = 3\n" + criterion("B", "ttft_ms.p99", "max = 1\nmin_samples = 3"),
		"requests = 9\n" + criterion("B", "classes.short.ttft_ms.p50", "max = 1"),
		"requests = 1\n" + criterion("B", "power.mean_w", "max = 1") + criterion("idle", "temperature_c.max", "max = 60"),
		"concurrency = [1, 2]\n" + criterion("B", "ttft_ms.p50", "max = 1") + criterion("B/2", "ttft_ms.p50", "max = 1"),
		"tool = 'llama-bench'\ntool_args = ['-pg', '64,16']\n" + criterion("B", "tool.combined_tokens_per_s.mean", "min = 1"),
		"sampling = { top_k = 40, dry_multiplier = 0.8, xtc_probability = 0.1, dynatemp_range = 1, " +
			"chat_template_kwargs = { enable_thinking = false } }",
	} {
		mustLoad(t, base+text)
	}
}

func TestASecretIsRefusedAndNeverRepeated(t *testing.T) {
	for _, text := range []string{
		"model = 'm'\napi_key = 'sk-hunter2'",
		"model = 'm'\napi_key_env = 'sk-hunter2'",
		"model = 'm'\nargs = ['--api-key', 'hunter2']",
		"model = 'm'\nargs = ['--api-key=hunter2']",
		"model = 'm'\nargs = ['--api-key hunter2']",
		"model = 'm'\nenv = { LLAMA_API_KEY = 'hunter2' }",
		"url = 'http://me:hunter2@127.0.0.1:1'",
		"command = ['docker', 'run', '-e', 'HF_TOKEN=hunter2', 'image', '{port}']",
		"url = 'http://127.0.0.1:1/?key=hunter2'",
		"model = 'm'\nbinary = ['env', 'TOKEN=hunter2', 'llama-server']",
		"model = 'm'\nbinary = ['env', 'KIOSK_KEY=hunter2', 'llama-server']",
		"command = ['sh', '-c', 'HF_TOKEN=hunter2 serve {port}']",
		"command = ['sh', '-c', 'serve --api-key hunter2 {port}']",
		"model = 'm'\n[[background]]\nname = 'b'\ncommand = ['env', 'DB_PASSWORD=hunter2', 'task']",
	} {
		faults := faultsOf(t, map[string]string{"plan.toml": base + "[engines.x]\n" + text}, Options{})
		if len(faults) != 1 || strings.Contains(faults.Error(), "hunter2") || !strings.Contains(faults.Error(), "api_key_env") {
			t.Errorf("%s: %v", text, faults)
		}
	}
}

func TestAWordThatOnlyLooksLikeASecretIsKept(t *testing.T) {
	for _, word := range []string{
		`serve --api-key "$KEY"`, "HF_TOKEN=$MINE serve", "OMP_NUM_THREADS=4", "HF_TOKEN", "TLS_KEY=/etc/key.pem", "ADD_BOS_TOKEN=false",
		"tokenizer.ggml.add_bos_token=bool:false", "--api-key-file", "serve --api-key-file keys.txt",
	} {
		if name := secretInside(word); name != "" {
			t.Errorf("%s is refused for %s", word, name)
		}
	}
}

func TestEveryFaultIsShownAtOnceInOrder(t *testing.T) {
	faults := faultsOf(t, map[string]string{
		"plan.toml":     base + "thnk = '1s'\n[limits]\nmax_temperature_c = 'hot\x09'\n[\"\\u001b[2J\"]",
		"prompts.jsonl": "{\"prompt\": 1}\n\n{\"promt\": \"a\"}\n",
		"refund.json":   "{\n\"state\": 1,\n}",
	}, Options{})
	var places []string
	for _, fault := range faults {
		place, _, _ := strings.Cut(fault.String(), ": ")
		places = append(places, place)
	}
	if got, want := strings.Join(places,
		" "), "plan.toml:11 plan.toml:13 plan.toml:14 prompts.jsonl:1 prompts.jsonl:3 refund.json:3"; got != want {
		t.Errorf("got %s\nwant %s\n%v", got, want, faults)
	}
	if strings.Contains(faults.Error(), "\x1b") {
		t.Errorf("an escape reaches the terminal: %q", faults.Error())
	}
}

func TestAnEmptyPlanSaysWhatItLacks(t *testing.T) {
	if got := faultsOf(t, map[string]string{"plan.toml": ""}, Options{}).Error(); !strings.Contains(got, "[engine]") ||
		!strings.Contains(got, "[[group]]") {
		t.Error(got)
	}
}

// Random bytes rarely get past the TOML parser, so this test spoils a valid plan line by line.
func TestASpoiltPlanIsRefusedOrSound(t *testing.T) {
	lines := strings.Split(fullPlan(t)+"[[group]]\nname = 'T'\ntool = 'llama-bench'\n"+
		criterion("T", "tool.decode_tokens_per_s.min", "min = 1"), "\n")
	values := []string{
		"0", "-1", "1.5", "true", "''", "[]", "{}", "[[]]", "[{}]", "[1, 2]", "1979-05-27", "'E/D'",
		"['E']", "['D', 'A']", "'idle'", "{ after = 1 }",
	}
	for _, line := range lines {
		if _, value, assigns := strings.Cut(line, " = "); assigns {
			values = append(values, value)
		}
	}
	random, loaded := rand.New(rand.NewPCG(1, 2)), 0
	for range 300 {
		spoilt := slices.Clone(lines)
		for range 1 + random.IntN(3) {
			at, other := random.IntN(len(lines)), random.IntN(len(lines))
			key, _, assigns := strings.Cut(spoilt[at], " = ")
			switch choice := random.IntN(3); {
			case choice == 0 && assigns:
				spoilt[at] = key + " = " + values[random.IntN(len(values))]
			case choice == 1:
				spoilt[at] = lines[other]
			default:
				spoilt[at] = ""
			}
		}
		if refusedOrSound(t, strings.Join(spoilt, "\n"), "") {
			loaded++
		}
	}
	if loaded < 20 || loaded > 280 {
		t.Errorf("%d of 300 loaded, so one side is hardly tested", loaded)
	}
}

func FuzzPlan(f *testing.F) {
	f.Add(fullPlan(f), "[engine]\nurl = 'http://127.0.0.1:1'")
	f.Add(base+"concurrency = [1, 2]\nwith = ['X']\n[[group]]\nname = 'X'\n"+criterion("B/2/X", "classes.long.ttft_ms.p50", "max = 1"),
		"power = []")
	f.Add(base+"tool = 'llama-bench'\n"+criterion("B", "tool.x", "max = 1"), "[engines.decider]\nkind = [1]")
	f.Fuzz(func(t *testing.T, text, site string) { refusedOrSound(t, text, site) })
}

// refusedOrSound loads from memory, so that a spoilt plan cannot read whatever file it names.
func refusedOrSound(t *testing.T, text, site string) (loaded bool) {
	t.Helper()
	l := &loader{needsLoad: true, builtin: map[string]string{"prompts.jsonl": twoPrompts, "refund.json": aDecision, "site.toml": site}}
	var o Options
	if site != "" {
		o.Site = "site.toml"
	}
	p, err := l.load(&usertext.File{Path: "plan.toml", Text: text}, o)
	if err != nil {
		return false
	}
	seen := map[string]bool{}
	for _, group := range p.Test.Groups {
		takesTurn := p.Test.Host(&group) == nil
		sends := p.Inputs.Select(group).Len() > 0
		switch {
		case seen[group.Name] || takesTurn != (group.Requests > 0 || group.DurationMS > 0):
			t.Fatalf("a group is doubled, or would never end: %+v\n%s", group, text)
		case group.Role == manifest.RoleRepeat || group.Kind == manifest.KindTool:
		case !sends || (group.Concurrency > 0) == (group.Rate > 0) || group.Via == manifest.ViaServer && p.Engine(group.Engine) == nil:
			t.Fatalf("a group has nothing to send, no loop or no server: %+v\n%s", group, text)
		}
		seen[group.Name] = true
	}
	for _, c := range p.Test.Criteria {
		if c.Group != idleGroup && len(p.Test.Named(c.Group)) == 0 || c.Min == nil && c.Max == nil {
			t.Fatalf("a criterion judges nothing: %+v\n%s", c, text)
		}
	}
	if err := (&manifest.Manifest{Test: p.Test, Config: manifest.Config{Environment: p.Environment}}).Stamp(); err != nil {
		t.Fatal(err)
	}
	return true
}
