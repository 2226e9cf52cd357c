// Package ardana stands in for the ardana binary, with its command line, lazy
// load, keep-alive, one worker a model, row admission and error shapes. Its
// answers are well-formed and mean nothing.
package ardana

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"edgesoak/internal/format/systemone"
	"edgesoak/internal/sim/pace"
)

const version = "ardana 0.3.1-simulated"

const usage = `Usage: ardana serve|show|run|--version

  serve [--host H] [--port P] [--api-key K] [--default-model M] [--keep-alive D]
        [--max-loaded-models N] [--max-queued-rows N] [--library-refresh D]
  show NAME --json
  run NAME --request FILE|- --json [--verbose] [--n-ctx N] [--gpu-layers N]

Simulation, before or after the command:
  --sim-row D        time for each row (default: 20ms)
  --sim-load D       time to load the model (default: 300ms)
  --sim-board DIR    write the load to DIR/load-PID; divide the pace by DIR/speed
  --sim-script LIST  replies to give in turn, round and round: ok, html,
                     missing-score, null-score, probability, option, cut, drop, error
  --sim-skip N       good replies before the script begins (default: 0)

decider:2b and qwen3.5:0.8b are pulled. Their files are made in $ARDANA_HOME,
else in .ardana-sim in the working folder.
`

type options struct {
	host, key, defaultModel string
	port                    int
	keepAlive               time.Duration
	maxLoaded, maxRows      int

	request                string
	json, verbose, version bool

	row, load time.Duration
	board     string
	script    []string
	skip      int
}

// Main takes the real program's arguments and returns its exit code.
func Main(args []string) int {
	o, words, err := parse(args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		fmt.Print(usage)
		return 0
	case err != nil:
		fmt.Fprintf(os.Stderr, "error: %v\n\n%s", err, usage)
		return 2
	case o.version:
		fmt.Println(version)
	case len(words) == 1 && (words[0] == "serve" || words[0] == "start"):
		err = serve(o)
	case len(words) == 2 && words[0] == "show" && o.json:
		err = show(words[1])
	case len(words) == 2 && words[0] == "run" && o.json && o.request != "":
		err = runOnce(o, words[1])
	default:
		fmt.Fprint(os.Stderr, usage)
		return 2
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		return 1
	}
	return 0
}

func parse(args []string) (o options, words []string, err error) {
	o.keepAlive = 5 * time.Minute
	flags := flag.NewFlagSet("ardana", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&o.host, "host", "127.0.0.1", "")
	flags.IntVar(&o.port, "port", 8000, "")
	flags.StringVar(&o.key, "api-key", "", "")
	flags.StringVar(&o.defaultModel, "default-model", pulled[0].name, "")
	flags.Func("keep-alive", "", func(text string) (err error) { o.keepAlive, err = parseDuration(text); return err })
	flags.Func("library-refresh", "", func(text string) error { _, err := parseDuration(text); return err })
	flags.IntVar(&o.maxLoaded, "max-loaded-models", 1, "")
	flags.IntVar(&o.maxRows, "max-queued-rows", 4096, "")
	flags.VisitAll(func(f *flag.Flag) {
		if value, set := os.LookupEnv("ARDANA_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))); set {
			args = append([]string{"--" + f.Name, value}, args...)
		}
	})

	flags.StringVar(&o.request, "request", "", "")
	flags.BoolVar(&o.json, "json", false, "")
	flags.BoolVar(&o.verbose, "verbose", false, "")
	flags.BoolVar(&o.version, "version", false, "")
	flags.BoolVar(&o.version, "v", false, "")
	flags.Int("n-ctx", 0, "")
	flags.Int("gpu-layers", 0, "")

	flags.DurationVar(&o.row, "sim-row", 20*time.Millisecond, "")
	flags.DurationVar(&o.load, "sim-load", 300*time.Millisecond, "")
	flags.StringVar(&o.board, "sim-board", "", "")
	flags.IntVar(&o.skip, "sim-skip", 0, "")
	flags.Func("sim-script", "", func(list string) error {
		o.script = strings.Split(list, ",")
		if at := slices.IndexFunc(o.script, func(reply string) bool { return !slices.Contains(scripted, reply) }); at >= 0 {
			return fmt.Errorf("no reply is called %q", o.script[at])
		}
		return nil
	})

	for err = flags.Parse(args); err == nil && flags.NArg() > 0; err = flags.Parse(flags.Args()[1:]) {
		words = append(words, flags.Arg(0))
	}
	if err == nil && (o.maxLoaded < 1 || o.maxRows < 1) {
		err = errors.New("--max-loaded-models and --max-queued-rows must be at least 1")
	}
	return o, words, err
}

// parseDuration takes one integer and one unit, so Go's "10m0s" and "1.5h" are refused.
func parseDuration(text string) (time.Duration, error) {
	digits := strings.TrimRight(text, "msh")
	unit, known := map[string]time.Duration{
		"ms": time.Millisecond, "": time.Second, "s": time.Second, "m": time.Minute, "h": time.Hour,
	}[text[len(digits):]]
	count, err := strconv.ParseUint(digits, 10, 21)
	if !known || err != nil {
		return 0, errors.New("expected an integer and ms, s, m or h")
	}
	return time.Duration(count) * unit, nil
}

// runOnce is "ardana run": one request, in a process that loads the model for it.
func runOnce(o options, name string) error {
	source := os.Stdin
	if o.request != "-" {
		var err error
		if source, err = os.Open(o.request); err != nil {
			return err
		}
		defer source.Close()
	}
	body, err := io.ReadAll(io.LimitReader(source, maxBody))
	if err != nil {
		return err
	}
	began := time.Now()
	m, err := find(name)
	if err != nil {
		return err
	}
	request, fault := systemone.ParseRequest(body)
	if fault != nil {
		return fault
	}
	board, err := pace.Open(o.board)
	if err != nil {
		return err
	}
	defer board.Close()
	loading := time.Now()
	loaded := board.Work(loading, o.load, loadingLoad)
	answered := board.Work(loaded, time.Duration(request.Rows(m.isolated))*o.row, answeringLoad)
	reply := m.answer(request)
	if err := printIndented(reply); err != nil || !o.verbose {
		return err
	}
	fmt.Fprintf(os.Stderr,
		"model:           %s\ninput tokens:    %d\noutput tokens:   0\nload duration:   %s\nanswer duration: %s\ntotal duration:  %s\n",
		m.profile, reply.Usage.InputTokens, durationText(loaded.Sub(loading)), durationText(answered.Sub(loaded)),
		durationText(time.Since(began)))
	return nil
}

func durationText(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%dms", d.Milliseconds())
	}
	return fmt.Sprintf("%.2fs", d.Seconds())
}

func printIndented(value any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
