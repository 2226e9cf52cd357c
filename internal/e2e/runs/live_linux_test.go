package runs

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"edgesoak/internal/e2e/rig"
	"edgesoak/trace"
)

const (
	fiveRequests = "[[group]]\nname = 'B'\nclasses = ['short']\nrequests = 5\n"
	untilStopped = "[[group]]\nname = 'B'\nclasses = ['short']\nduration = '5m'\nthink = '100ms'\n" +
		"[[criterion]]\ngroup = 'B'\nmetric = 'ttft_ms.p50'\nmax = 60000\n"
)

func (b bench) contents(name string) string {
	text, _ := os.ReadFile(filepath.Join(b.dir, name))
	return string(text)
}

func TestALiveRunCanBeWatched(t *testing.T) {
	b := newBench(t)
	b.setTemperature(61)
	address := rig.FreeAddress(t)
	process, finish := b.start(base()+untilStopped+fmt.Sprintf("[live]\nlisten = %q\ntextfile = 'run.prom'\n", address), "--sysroot", "board")
	b.awaitEvent(trace.EventGroupStart, "B")
	rig.Await(t, "/metrics shows requests and heat", func() bool {
		reply, err := http.Get("http://" + address + "/metrics")
		rig.Must(t, err)
		defer reply.Body.Close()
		text, _ := io.ReadAll(reply.Body)
		return strings.Contains(string(text), `edgesoak_ttft_seconds_count{group="B"}`) && strings.Contains(string(text), `"cpu-thermal"} 61`)
	})

	watch := exec.CommandContext(t.Context(), binary, "status", "--watch", "--sysroot", "board")
	watch.Dir, watch.Env = b.dir, append(os.Environ(), b.env()...)
	screen, err := watch.StdoutPipe()
	rig.Must(t, err)
	rig.Must(t, watch.Start())
	lines := bufio.NewScanner(screen)
	for _, want := range []string{"61.0-61.0 °C", " ms, within "} {
		for lines.Scan() && !strings.Contains(lines.Text(), want) { //nolint:revive // it reads up to that line
		}
		if !strings.Contains(lines.Text(), want) {
			t.Fatalf("status --watch ended without %q", want)
		}
	}

	rig.Must(t, process.Signal(syscall.SIGTERM))
	r := finish(3)
	_, _ = io.Copy(io.Discard, screen)
	rig.Must(t, watch.Wait())
	final := b.contents("run.prom")
	for _, want := range []string{
		fmt.Sprintf(`{group="B",status="success"} %d`+"\n", r.group("B").Success), "edgesoak_running 0", `verdict="inconclusive"`,
	} {
		r.want(strings.Contains(final, want), "there is no %q in\n%s", want, final)
	}
}

func TestOnEndRunsOnceAfterAnyEndingAndChangesNothing(t *testing.T) {
	b := newBench(t)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	defer taken.Close()
	plain := b.run(0, base()+fiveRequests)
	const note = `[live]
on_end = ["sh", "-c", "echo $EDGESOAK_VERDICT $EDGESOAK_EXIT_CODE $(ls \"$EDGESOAK_RUN_DIR/summary.json\") >>told; echo no mail; exit 7"]
`
	watched := b.run(0, base()+fiveRequests+note, "--repeat", "2")
	watched.want(watched.TestID == plain.TestID && watched.ConfigID == plain.ConfigID, "[live] changed an id")
	watched.want(strings.Contains(watched.printed, "live.on_end failed") && strings.Contains(watched.printed, "no mail"),
		"the failure is not told")
	for _, c := range []struct{ key, says string }{
		{fmt.Sprintf("listen = %q", taken.Addr()), "address already in use"}, {"textfile = 'absent/run.prom'", "live.textfile"},
	} {
		b.write("plan.toml", base()+fiveRequests+note+c.key)
		b.edgesoak("run", "plan.toml").Want(4, c.says)
	}
	told := strings.Split(b.contents("told"), "\n")
	if len(told) != 4 || !strings.HasPrefix(told[0], "measured 0 "+b.dir) || told[1] != "inconclusive 4" {
		t.Errorf("on_end was told %q", told)
	}

	slow := b.run(0, base()+fiveRequests+"[live]\non_end = ['sleep', '3600']\non_end_timeout = '200ms'\n")
	slow.want(strings.Contains(slow.printed, "was stopped after 200ms"), "the time limit is not told")
	for key, says := range map[string]string{"listen = '9464'": "is not HOST:PORT", "textfile = 'plan.toml'": ".prom"} {
		b.write("plan.toml", base()+fiveRequests+"[live]\n"+key)
		b.edgesoak("run", "plan.toml").Want(2, "plan.toml:", says)
	}
}
