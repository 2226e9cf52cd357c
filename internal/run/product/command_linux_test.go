package product

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"edgesoak/inference"
	"edgesoak/internal/sys/procfs"
	"edgesoak/trace"
)

// witness collects what a product reports beside its requests.
type witness struct {
	mu     sync.Mutex
	events []trace.Event
	log    strings.Builder
	pids   []int
}

func (w *witness) event(event trace.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.events = append(w.events, event)
}

func (w *witness) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(data[:min(len(data), max(0, 1<<16-w.log.Len()))])
}

func (w *witness) launched(pid int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pids = append(w.pids, pid)
}

func (w *witness) reasons() (reasons []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, event := range w.events {
		reasons = append(reasons, event.Reason)
	}
	return reasons
}

func newScript(t *testing.T, script string, spec Spec) (*Command, *witness) {
	t.Helper()
	w := &witness{}
	spec.Command, spec.Dir, spec.Log, spec.OnEvent = []string{"sh", "-c", script}, t.TempDir(), w, w.event
	command, err := NewCommand(spec, trace.NewClock())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(command.Stop)
	return command, w
}

func startScript(t *testing.T, script string, spec Spec) (*Command, *witness) {
	t.Helper()
	command, w := newScript(t, script, spec)
	if _, err := command.Start(t.Context(), w.launched); err != nil {
		t.Fatal(err)
	}
	return command, w
}

func outcome(row trace.Request) string {
	return strings.TrimSpace(string(row.Status) + " " + string(row.ErrorCode))
}

func alive(pid int) bool {
	stat, err := procfs.ReadStat(pid)
	return err == nil && !stat.Zombie
}

func TestAProcessGetsThePromptAndItsSettings(t *testing.T) {
	port := 0
	command, w := startScript(t,
		`echo "$EDGESOAK_REQUEST_ID $EDGESOAK_SERVER_URL $EDGESOAK_MAX_TOKENS $EDGESOAK_MESSAGES $EDGESOAK_SAMPLING $(cat)"; printf note >&2`,
		Spec{})
	for _, test := range []struct {
		call inference.Call
		want string
	}{
		{inference.Call{ID: "a", Chat: inference.Chat{Text: "$(hi) é", Messages: json.RawMessage(`[{}]`), MaxTokens: 8}}, "a url1 8   $(hi) é\n"},
		{inference.Call{
			ID: "b", Chat: inference.Chat{Text: "last", Messages: json.RawMessage(`[{},{}]`), Sampling: map[string]any{"top_k": 1}},
		}, `b url2 0 [{},{}] {"top_k":1} last` + "\n"},
	} {
		port++
		row := command.Do(t.Context(), test.call, "url"+strconv.Itoa(port))
		if outcome(row) != "success" || row.Answer != test.want || row.GapUnit != trace.GapChunk || row.OutputTokens != nil {
			t.Fatalf("got %+v, want the answer %q", row, test.want)
		}
		if !slices.IsSorted([]float64{row.SentMS, *row.FirstContentMS, *row.LastContentMS, row.DoneMS}) {
			t.Errorf("the stamps are out of order: %+v", row)
		}
	}
	if len(w.pids) != 2 || w.log.String() != "note\nnote\n" {
		t.Errorf("launched %v, logged %q", w.pids, w.log.String())
	}
}

func TestAProcessThatMisbehavesIsBoundedAndClearedUp(t *testing.T) {
	const stray = "sleep 300 >/dev/null & echo $! >stray; "
	for name, test := range map[string]struct {
		script, want, says, warning string
		timeout                     time.Duration
	}{
		"fails":             {script: "echo half; echo no manual >&2; exit 3", want: "error engine_exit", says: "exit status 3: no manual"},
		"says nothing":      {script: "echo", want: "error empty"},
		"ignores its input": {script: "echo hello", want: "success"},
		"hangs":             {script: stray + "wait", timeout: 200 * time.Millisecond, want: "timeout"},
		"ignores SIGTERM":   {script: "trap '' TERM; " + stray + "wait", timeout: 200 * time.Millisecond, want: "timeout"},
		"closes and hangs":  {script: "echo hello; exec sleep 300 >&-", timeout: 200 * time.Millisecond, want: "timeout"},
		"floods its errors": {script: "exec yes >&2", timeout: 200 * time.Millisecond, want: "timeout"},
		"floods":            {script: stray + "exec yes", want: "error invalid_body", says: "more than 1 MiB"},
		"leaves a helper":   {script: stray + "echo hello", want: "success", warning: "product_left_processes"},
		"forks off its answer": {
			script: "echo Hel; (sleep 300; echo lo) & echo $! >stray", want: "error truncated", warning: "product_left_processes",
		},
		"is killed for memory": {script: "kill -KILL $$", want: "error oom_kill"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			command, w := startScript(t, test.script, Spec{Killed: func(int) bool { return true }})
			call := inference.Call{ID: "a", Timeout: test.timeout, Chat: inference.Chat{Text: strings.Repeat("longer than a pipe ", 10_000)}}
			row := command.Do(t.Context(), call, "")
			if outcome(row) != test.want || !strings.Contains(row.Error, test.says) || len(row.Answer) > maxAnswerBytes {
				t.Errorf("got %s (%s) and %d bytes, want %s (%s)", outcome(row), row.Error, len(row.Answer), test.want, test.says)
			}
			if got := strings.Join(w.reasons(), " "); got != test.warning {
				t.Errorf("warnings %q, want %q", got, test.warning)
			}
			text, _ := os.ReadFile(filepath.Join(command.spec.Dir, "stray"))
			if pid, _ := strconv.Atoi(strings.TrimSpace(string(text))); alive(pid) || alive(w.pids[0]) {
				t.Error("a process was left running")
			}
		})
	}
}

func TestStoppingTheRunCancels(t *testing.T) {
	for _, resident := range []bool{false, true} {
		command, _ := startScript(t, `echo '{"ready":true}'; exec sleep 300`, Spec{Resident: resident})
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		if row := command.Do(ctx, inference.Call{ID: "a", Timeout: time.Hour}, ""); outcome(row) != "cancelled" {
			t.Errorf("resident %v: %+v", resident, row)
		}
		cancel()
	}
}

// ready begins a resident script: "next" reads a request, and "say" answers the latest.
const ready = `next() { read -r line || exit; id=${line#*'"id":"'}; id=${id%%'"'*}; }
say() { printf '{"id":"%s",%s}\n' "$id" "$1"; }
echo loading; echo '{"ready":true}'
`

func TestAResidentAnswersInAnyOrder(t *testing.T) {
	command, w := startScript(t, ready+`next; first=$id; printf '%s\n' "$line" >&2; say '"text":"one "'
		next; say '"text":"'$id'","done":true'
		id=$first; say '"text":"'$id'"'; say '"done":true,"input_tokens":7,"output_tokens":5,"finish_reason":"stop"'; next`,
		Spec{Resident: true})
	rows := make([]trace.Request, 2)
	var clients sync.WaitGroup
	for i := range rows {
		clients.Go(func() {
			rows[i] = command.Do(t.Context(), inference.Call{ID: fmt.Sprint("r", i), Chat: inference.Chat{Text: "two\n<lines>", MaxTokens: 9}}, "")
		})
	}
	clients.Wait()
	slices.SortFunc(rows, func(a, b trace.Request) int { return len(a.Answer) - len(b.Answer) })
	short, long := rows[0], rows[1]
	if outcome(short) != "success" || short.Answer != short.ID || short.OutputTokens != nil {
		t.Errorf("%+v", short)
	}
	if outcome(long) != "success" || long.Answer != "one "+long.ID || *long.InputTokens != 7 ||
		*long.OutputTokens != 5 || long.FinishReason != "stop" {
		t.Errorf("%+v", long)
	}
	command.Stop()
	want := `{"id":"` + long.ID + `","prompt":"two\n<lines>","max_tokens":9,"seed":0}` + "\n"
	if got := w.log.String(); !strings.Contains(got, want) || !strings.Contains(got, "loading\n") ||
		len(w.pids) != 1 || alive(w.pids[0]) || len(w.events) > 0 {
		t.Errorf("logged %q, launched %v, warned %v", got, w.pids, w.events)
	}
}

func TestAResidentThatMisbehavesIsBounded(t *testing.T) {
	for name, test := range map[string]struct {
		script, want, warning string
		timeout               time.Duration
		exits                 bool
	}{
		"reports an error":   {script: `next; say '"error":"no index"'`, want: "error stream_error"},
		"says nothing":       {script: `next; say '"done":true'`, want: "error empty"},
		"breaks the form":    {script: `next; say '"text":5'`, want: "error invalid_body"},
		"counts below zero":  {script: `next; say '"text":"a","done":true,"output_tokens":-1'`, want: "error invalid_body"},
		"chatters":           {script: `next; echo debug; echo more; say '"text":"a","done":true'`, want: "success", warning: "product_output"},
		"does not read":      {timeout: 50 * time.Millisecond, want: "timeout"},
		"dies":               {script: `next; say '"text":"a"'; exit 0`, want: "error engine_exit", exits: true},
		"floods with noise":  {script: `next; exec yes`, want: "error invalid_body", warning: "product_output", exits: true},
		"floods one line":    {script: `next; exec cat /dev/zero`, want: "error invalid_body", exits: true},
		"floods its answer":  {script: `next; exec yes "$(say '"text":"'$(printf %0999d 0)'"')"`, want: "error invalid_body", exits: true},
		"floods with pieces": {script: `next; exec yes "$(say '"text":"a"')"`, want: "error invalid_body", exits: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			command, w := startScript(t, ready+test.script+"\nexec sleep 300", Spec{Resident: true})
			row := command.Do(t.Context(), inference.Call{
				ID: "a", Timeout: test.timeout, Chat: inference.Chat{Text: strings.Repeat("x", 70_000)},
			}, "")
			if got := strings.Join(w.reasons(), " "); outcome(row) != test.want || got != test.warning {
				t.Errorf("got %s (%s) and warnings %q, want %s and %q", outcome(row), row.Error, got, test.want, test.warning)
			}
			if test.exits {
				<-command.Exited()
			}
			if description, _ := command.Exit(); (description != "") != test.exits || alive(w.pids[0]) == test.exits {
				t.Errorf("its exit is %q", description)
			}
		})
	}
}

func TestALateAnswerIsWaitedForAndGoesToNoOtherRequest(t *testing.T) {
	command, _ := startScript(t, ready+`next; until [ -e go ]; do sleep 0.02; done; say '"text":"late","done":true'
		next; say '"text":"own","done":true'; next`, Spec{Resident: true})
	if row := command.Do(t.Context(), inference.Call{ID: "a", Timeout: 500 * time.Millisecond}, ""); outcome(row) != "timeout" {
		t.Fatalf("%+v", row)
	}
	release := filepath.Join(command.spec.Dir, "go")
	time.AfterFunc(50*time.Millisecond, func() { _ = os.WriteFile(release, nil, 0o644) })
	err := command.WaitIdle(t.Context())
	if _, notYet := os.Stat(release); err != nil || notYet != nil {
		t.Errorf("idle too soon: %v, %v", err, notYet)
	}
	if row := command.Do(t.Context(), inference.Call{ID: "b"}, ""); row.Answer != "own" {
		t.Errorf("%+v", row)
	}
}

func TestAResidentThatIsNeverReady(t *testing.T) {
	for _, test := range []struct {
		script, want string
		patience     time.Duration
	}{
		{"exec sleep 300", `{"ready": true}`, 50 * time.Millisecond},
		{"echo no model >&2; exit 2", "exit status 2: no model", 0},
		{"sleep 300 &", "must stay in the foreground", 0},
	} {
		command, w := newScript(t, test.script, Spec{Resident: true, ReadyTimeout: test.patience})
		if _, err := command.Start(t.Context(), w.launched); err == nil || !strings.Contains(err.Error(), test.want) || alive(w.pids[0]) {
			t.Errorf("%s: got %v, want %q in it", test.script, err, test.want)
		}
	}
}
