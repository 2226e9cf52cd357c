//go:build llama

package llamacpp

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"edgesoak/internal/analysis/summary"
	"edgesoak/trace"
)

// watchedEngine launches the server through a script that notes each launch's process and port.
const watchedEngine = `
[engine]
kind = "llamacpp"
binary = "./watched"
model = "tiny.gguf"
args = ["-t", "1", "-c", "8192", "-np", "1"]

[idle]
duration = "0s"
`

// longStream is a group whose one reply takes seconds, though its warm-up does not.
const longStream = `
[[group]]
name = "long"
classes = ["story"]
requests = 1
`

// startWatched starts a run, and returns when its server is well into a long reply.
func (f folder) startWatched(groups string) (p *process, serverPID int) {
	f.t.Helper()
	f.write("watched", "#!/bin/sh\ncase \"$*\" in *tiny.gguf*) echo $$ \"$6\" >launched ;; esac\nexec llama-server \"$@\"\n")
	f.write("prompts.jsonl", `{"id":"s","class":"short","prompt":"aa"}`+"\n"+`{"id":"l","class":"story","prompt":"bb","max_tokens":4000}`)
	f.write("plan.toml", watchedEngine+workload+groups)
	p = f.start("run", "plan.toml")
	eventually(f.t, "a long reply", func() bool {
		var port int
		text, _ := os.ReadFile(f.path("launched"))
		_, _ = fmt.Sscan(string(text), &serverPID, &port) // it may be half written
		return port != 0 && tokensSoFar(port) > 200
	})
	return p, serverPID
}

// tokensSoFar returns how far the server's one slot is with its reply.
func tokensSoFar(port int) int {
	response, err := http.Get("http://127.0.0.1:" + strconv.Itoa(port) + "/slots")
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	var slots []struct {
		Processing bool `json:"is_processing"`
		Next       []struct {
			Decoded int `json:"n_decoded"`
		} `json:"next_token"`
	}
	if json.NewDecoder(response.Body).Decode(&slots) != nil || len(slots) == 0 || !slots[0].Processing || len(slots[0].Next) == 0 {
		return 0
	}
	return slots[0].Next[0].Decoded
}

func eventually(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for start := time.Now(); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("waited a minute for %s", what)
		}
	}
}

// gone reports whether a process has ended, reaped or not.
func gone(pid int) bool {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	return err != nil || strings.Contains(string(stat), ") Z ")
}

func (o *outcome) wantSaid(parts ...string) {
	o.t.Helper()
	for _, part := range parts {
		if !strings.Contains(o.stdout+o.stderr, part) {
			o.t.Errorf("nothing says %q:\n%s\n%s", part, o.stdout, o.stderr)
		}
	}
}

const (
	shortGroup = "[[group]]\nname = \"short\"\nclasses = [\"short\"]\nrequests = 5\n"
	criterion  = "[[criterion]]\ngroup = \"short\"\nmetric = \"ttft_ms.p50\"\nmax = 60000\n"
)

func TestAServerKilledInMidStream(t *testing.T) {
	p, serverPID := newFolder(t).startWatched(longStream + shortGroup + criterion)
	if err := syscall.Kill(serverPID, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	o := p.wait().wantExit(1)
	lost := o.requestsOf("long")[0]
	if lost.ErrorCode != trace.ErrorEngineExit || !strings.Contains(lost.Error, "signal 9") || *lost.OutputTokens < 100 ||
		*lost.OutputTokens >= 4000 {
		t.Errorf("%s: %s, after %d tokens", lost.ErrorCode, lost.Error, *lost.OutputTokens)
	}
	if long := o.group("long"); long.Errors["engine_exit"] != 1 || long.TTFTMS != nil ||
		o.summary.Verdict != summary.Rejected || len(o.summary.OOMKills) != 0 {
		t.Errorf("errors %v, TTFT %+v, verdict %s, OOM kills %v", long.Errors, long.TTFTMS, o.summary.Verdict, o.summary.OOMKills)
	}
	o.wantClean("short", 5)
	o.wantSaid("engine_exit")
}

func TestNoServerOutlivesAKilledRun(t *testing.T) {
	p, serverPID := newFolder(t).startWatched(longStream)
	if err := p.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	p.wait()
	eventually(t, "the server to end", func() bool { return gone(serverPID) })
}

func TestCtrlCCancelsAndSeals(t *testing.T) {
	p, serverPID := newFolder(t).startWatched(longStream + shortGroup)
	if err := p.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	o := p.wait().wantExit(3)
	if long := o.group("long"); long.Cancelled != 1 || long.Attempts != 1 || !o.summary.Record.Sealed ||
		o.summary.Complete || !gone(serverPID) {
		t.Errorf("%d of %d cancelled, record %+v, server gone %v", long.Cancelled, long.Attempts, o.summary.Record, gone(serverPID))
	}
}

func TestAWrongModel(t *testing.T) {
	f := newFolder(t)
	o := f.run(strings.Replace(engineTable, "tiny.gguf", "tiny-q4.gguf", 1) + workload + shortGroup)
	if o.exit != 2 && o.exit != 4 {
		t.Errorf("exit %d", o.exit)
	}
	o.wantSaid("tiny-q4.gguf")

	model, _ := os.ReadFile(f.path("tiny.gguf"))
	f.write("tiny.gguf", string(model[:len(model)/2]))
	o = f.run(engineTable + workload + shortGroup).wantExit(4)
	o.wantSaid("not within the file bounds")
	if !strings.Contains(o.log, "failed to load model") {
		t.Errorf("the run folder %q has no log of the failure", o.dir)
	}
}

func TestAPromptLongerThanTheContext(t *testing.T) {
	f := newFolder(t)
	f.write("prompts.jsonl", fmt.Sprintf(`{"id":"fits","class":"short","prompt":%q}`+"\n"+`{"id":"manual","class":"long","prompt":%q}`,
		words(12, 0), words(1100, 1)))
	o := f.run(engineTable + workload + "[[group]]\nname = \"long\"\nclasses = [\"long\"]\nrequests = 2\n" + shortGroup + criterion).
		wantExit(1)
	for _, request := range o.requestsOf("long") {
		if request.HTTPStatus != 400 ||
			!strings.Contains(request.Error, fmt.Sprintf("(%d tokens) exceeds the available context size (1024", *request.InputTokens)) {
			t.Errorf("%+v", request)
		}
	}
	o.wantClean("short", 5)
	o.wantSaid("1024")
}

func TestAGroupInWhichEveryRequestTimesOut(t *testing.T) {
	group := "[[group]]\nname = \"slow\"\nclasses = [\"long\"]\nmax_tokens = 400\nrequests = 3\ntimeout = \"5ms\"\n"
	o := newFolder(t).run(engineTable + workload + group + shortGroup + criterion).wantExit(1)
	if slow := o.group("slow"); slow.Timeout != 3 || slow.Attempts != 3 || *slow.FailureRate != 1 ||
		slow.LatencyMS != nil || slow.TTFTMS != nil {
		t.Errorf("%+v", slow.Requests)
	}
	for _, request := range o.requestsOf("slow") {
		if request.InputTokens == nil || *request.InputTokens < 600 {
			t.Errorf("%s lost its length", request.ID)
		}
	}
	o.wantClean("short", 5)
}
