package runs

import (
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"edgesoak/internal/e2e/rig"
	"edgesoak/trace"
)

const steadyArrivals = `
[[group]]
name = "B"
classes = ["short"]
rate = 10
arrival = "constant"
max_in_flight = 32
`

// The restart fails only after the group has ended. The other cases are tested on a virtual clock, in package run.
func TestAnOpenLoopRejectsAServerThatDoesNotRestart(t *testing.T) {
	b := newBench(t)
	b.write("real", fmt.Sprintf("#!/bin/sh\nexec '%s' sim llama-server \"$@\"\n", binary))
	b.write("server", "#!/bin/sh\ncase \"$*\" in *--port*) ;; *) exec ./real \"$@\";; esac\n"+
		"if [ -e started ]; then sleep 1; exit 1; fi\ntouch started\nexec ./real \"$@\" --sim-fault die,request=5\n")
	r := b.run(1, base()+steadyArrivals+"requests = 6\n")
	failures := r.eventsOf(trace.EventFailure)
	r.want(len(failures) == 1 && failures[0].Reason == "restart", "failures: %+v", failures)
}

func TestAnOpenLoopRejectsAnAttachedServerThatStaysAway(t *testing.T) {
	b := newBench(t)
	address := rig.FreeAddress(t)
	host, port, _ := strings.Cut(address, ":")
	server := exec.CommandContext(t.Context(), binary, "sim", "llama-server", "-m", "tiny.gguf",
		"--host", host, "--port", port, "--sim-fault", "die,request=5")
	server.Dir = b.dir
	rig.Must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	rig.Await(t, "the server listens", func() bool {
		connection, err := net.Dial("tcp", address)
		return err == nil && connection.Close() == nil
	})
	r := b.run(1, `
[engine]
kind = "llamacpp"
url = "http://`+address+`"
[workload]
prompts = "prompts.jsonl"
max_tokens = 8
[idle]
duration = "0s"
`+steadyArrivals+"requests = 20\n")
	r.want(strings.Contains(r.printed, "engine main did not come back"), "the cause is not named")
}

func TestProductGroupsThatRunTogetherEachGetTheirOwnEngine(t *testing.T) {
	b := newBench(t)
	b.write("product", "#!/bin/sh\nprintf %s \"$EDGESOAK_SERVER_URL\"\n")
	b.write("plan.toml", base()+`
[engines.second]
kind = "llamacpp"
binary = "./server"
model = "tiny.gguf"
[product]
kind = "command"
command = ["./product"]
[[group]]
name = "one"
via = "product"
classes = ["short"]
concurrency = 8
requests = 200
with = ["two"]
[[group]]
name = "two"
via = "product"
engine = "second"
classes = ["short"]
concurrency = 8
requests = 8
`)
	// Sixteen clients that each start processes can stall edgesoak on a busy machine, and so change the verdict.
	ran := b.edgesoak("run", "plan.toml")
	r := b.read(ran.LastLine(), ran.Stdout+ran.Stderr)
	r.want(r.Complete && r.group("one").Success == 200, "the run did not send all its requests")
	addresses := map[string]string{}
	for _, request := range r.requests {
		if addresses[request.Group] == "" {
			addresses[request.Group] = request.Answer
		}
		r.want(request.Group == trace.WarmupGroup || request.Answer == addresses[request.Group],
			"%s of %s got %s, and others of it %s", request.ID, request.Group, request.Answer, addresses[request.Group])
	}
	r.want(addresses["one"] != addresses["two"] && addresses["one/two"] == addresses["two"], "addresses: %v", addresses)
}

func TestACoolDownFollowsTheReloadAndTheWarmUp(t *testing.T) {
	b := newBench(t)
	b.setTemperature(50)
	r := b.run(0, base()+`
[[group]]
name = "A"
start = "cold"
classes = ["short"]
requests = 1
`+oneRequest+"cooldown = { to_c = 60 }\n", "--sysroot", "board")
	start := slices.IndexFunc(r.events, func(e trace.Event) bool { return e.Kind == trace.EventGroupStart && e.Group == "B" })
	cooled := slices.IndexFunc(r.events, func(e trace.Event) bool { return e.Kind == trace.EventCooldown })
	for _, event := range r.events[cooled:start] {
		r.want(event.Kind != trace.EventSend && event.Kind != trace.EventServerStart, "the board was put to work after it had cooled: %+v", event)
	}
}
