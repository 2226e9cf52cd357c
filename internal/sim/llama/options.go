package llama

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
)

const help = `----- common params -----
-m,    --model FNAME          model path to load
-c,    --ctx-size N           context, over all slots (default: as trained)
-np,   --parallel N           slots (default: 4 that share the context)
-t,    --threads N
-sm,   --split-mode MODE
-b,    --batch-size N         prompt tokens in one step (default: 2048)
-ngl,  --gpu-layers N
-fit,  --fit [on|off]
-cram, --cache-ram N
-lv,   --verbosity N          3: info, 4: trace
--host HOST, --port PORT, --api-key KEY, --metrics, --no-slots

----- simulation -----
It answers chats, embeddings, reranks, decisions and OpenAI's two audio routes.
A chat with tools calls the first,
one with a schema gets JSON that meets it, and an image costs 64 tokens.
/completion gives one token with its probabilities, as a fidelity group asks.
--sim-load D                  time to load the model (default: 300ms)
--sim-prefill D               time for each prompt token (default: 300us)
--sim-token D                 time for each generated token (default: 10ms)
--sim-threads N               those times are for N threads; fewer are slower, and load the board less
--sim-answer N                tokens in an answer that no limit cuts (default: 48)
--sim-reasoning N             tokens of reasoning before it (default: 0)
--sim-damage SHARE            the share of positions whose top token is wrong; a q4_0 KV cache adds 0.09
--sim-backend NAME            what holds the weights (default: CPU)
--sim-board DIR               write the load to DIR/load-PID; divide the pace by DIR/speed
--sim-fail-load               exit 1 in place of becoming ready
--sim-ignore-term             outlive SIGTERM
--sim-fault FAULT             may be repeated; [[sim:FAULT]] in a prompt does the same

FAULT is KIND[,KEY=N]...
  die      the process kills itself with SIGKILL (with exit=N, exits with status N)
  hang     the request stops, until its client leaves
  error    an error event, then a clean end of the body
  cut      the connection closes in mid-body
  slow     each further token takes by=N times as long (default: 4)
  alloc    mib=N MiB are filled, and held to the request's end
  keep     mib=N MiB are filled and kept, as the prompt cache does, up to --cache-ram
  evict    the mapped model leaves the page cache, and is read again from storage
  refuse   HTTP status=N (default: 503)
  empty    the model says nothing
  garbage  every token is G, at full speed; an embedding is all zeros, and a probability is null
  salad    the words are random; every embedding is the same vector
  after=N  once N tokens are out (default: 3, and 0 for garbage and salad); 0 is before any reply
  longer=N only prompts of over N tokens
  request=N, from=N, every=N   which requests of this process, counted from 1 (default: all)
`

type options struct {
	model, alias, host, key string
	port, context, slots    int
	threads, batch, ubatch  int
	cacheMiB                int
	cacheK, cacheV          string
	unified                 bool
	metrics, noSlots        bool
	help, version           bool

	load, prefill, token time.Duration
	pacedThreads         int
	answer, reasoning    int
	damaged              float64
	backend, board       string
	failLoad, ignoreTerm bool
	faults               []fault
}

const defaultMicroBatch = 512

// Real flags that make no difference here.
const (
	ignoredValues = "sm split-mode ngl gpu-layers n-gpu-layers tb threads-batch fit lv verbosity fa flash-attn s seed temp " +
		"top-k top-p min-p n n-predict to timeout threads-http cache-reuse chat-template reasoning " +
		"reasoning-budget prio poll C cpu-mask pooling mm mmproj"
	ignoredSwitches = "no-warmup warmup mmap no-mmap mlock jinja no-jinja slots no-webui no-ui " +
		"cb cont-batching offline context-shift no-context-shift " +
		"embedding embeddings rerank reranking"
)

func parseOptions(args []string) (options, error) {
	var o options
	flags := flag.NewFlagSet("llama-server", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	text := func(target *string, value, names string) {
		for name := range strings.FieldsSeq(names) {
			flags.StringVar(target, name, value, "")
		}
	}
	number := func(target *int, value int, names string) {
		for name := range strings.FieldsSeq(names) {
			flags.IntVar(target, name, value, "")
		}
	}
	toggle := func(target *bool, names string) {
		for name := range strings.FieldsSeq(names) {
			flags.BoolVar(target, name, false, "")
		}
	}
	text(&o.model, "", "m model")
	text(&o.alias, "", "a alias")
	text(&o.host, "127.0.0.1", "host")
	text(&o.key, os.Getenv("LLAMA_API_KEY"), "api-key")
	text(&o.cacheK, "f16", "ctk cache-type-k")
	text(&o.cacheV, "f16", "ctv cache-type-v")
	text(new(string), "", ignoredValues)
	number(&o.cacheMiB, 8192, "cram cache-ram")
	number(&o.port, 8080, "port")
	number(&o.context, 0, "c ctx-size")
	number(&o.slots, -1, "np parallel")
	number(&o.threads, 4, "t threads")
	number(&o.batch, 2048, "b batch-size")
	number(&o.ubatch, defaultMicroBatch, "ub ubatch-size")
	toggle(&o.unified, "kvu kv-unified")
	toggle(&o.metrics, "metrics")
	toggle(&o.noSlots, "no-slots")
	toggle(&o.help, "h help usage")
	toggle(&o.version, "version")
	toggle(new(bool), ignoredSwitches)

	flags.DurationVar(&o.load, "sim-load", 300*time.Millisecond, "")
	flags.DurationVar(&o.prefill, "sim-prefill", 300*time.Microsecond, "")
	flags.DurationVar(&o.token, "sim-token", 10*time.Millisecond, "")
	number(&o.pacedThreads, 0, "sim-threads")
	number(&o.answer, 48, "sim-answer")
	number(&o.reasoning, 0, "sim-reasoning")
	flags.Float64Var(&o.damaged, "sim-damage", 0, "")
	text(&o.backend, "CPU", "sim-backend")
	text(&o.board, "", "sim-board")
	toggle(&o.failLoad, "sim-fail-load")
	toggle(&o.ignoreTerm, "sim-ignore-term")
	flags.Func("sim-fault", "", func(script string) error {
		parsed, err := parseFault(script)
		o.faults = append(o.faults, parsed)
		return err
	})

	if value, set := os.LookupEnv("LLAMA_ARG_CTX_SIZE"); set {
		args = append([]string{"-c", value}, args...)
	}
	if err := flags.Parse(args); err != nil {
		if name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: "); unknown {
			return o, fmt.Errorf("invalid argument: -%s", name)
		}
		return o, err
	}
	if flags.NArg() > 0 {
		return o, fmt.Errorf("invalid argument: %s", flags.Arg(0))
	}
	if o.batch < 1 || o.slots == 0 || o.slots > 256 || o.context < 0 {
		return o, errors.New("invalid value of -b, -c or -np")
	}
	if o.slots < 0 {
		o.slots, o.unified = 4, true
	}
	if o.cacheK == "q4_0" { // a smaller cache is quicker to read
		o.token = o.token * 4 / 5
	}
	return o, nil
}

// onThreads scales a step's time and load to the threads that do it.
func (o options) onThreads(cost time.Duration, load float64) (time.Duration, float64) {
	if o.threads < 1 || o.threads >= o.pacedThreads {
		return cost, load
	}
	share := float64(o.threads) / float64(o.pacedThreads)
	return time.Duration(float64(cost) / (0.1 + 0.9*share)), load * (0.2 + 0.8*share)
}

// slotContext is a slot's share of the context, in steps of 256 tokens.
func (o options) slotContext(trained int) int {
	share := cmp.Or(o.context, trained)
	if !o.unified {
		share /= o.slots
	}
	return min((share+255)/256*256, trained)
}
