//go:build bench && linux

package bench

import (
	"bytes"
	"fmt"
	"syscall"
	"testing"
	"time"

	"edgesoak/internal/e2e/rig"
	"edgesoak/trace"
)

// TestScrape sets a run that is scraped once a second beside one that has no port open.
func TestScrape(t *testing.T) {
	// The garbage of scrapes takes minutes to show, so ten minutes' worth follow the last turn.
	const rounds, moreScrapes = 4, 600
	board, srv := newBoard(t), serve(t, script{tokens: 1})
	begin := func(live string) *process {
		p := startPlan(t, board, live+fmt.Sprintf(`engine = { kind = "openai", url = "http://%s" }
group = [{ name = "B", classes = ["short"], rate = 1, arrival = "constant", duration = "10m" }]`, srv.address))
		p.await("it records", func() bool { return p.runFile(trace.ManifestFile) != "" })
		return p
	}
	// An orderly end would wait for one more scrape.
	kill := func(p *process) {
		rig.Must(t, syscall.Kill(p.pid, syscall.SIGKILL))
		<-p.ended
	}
	var closed, scraped turns
	for round := 1; round <= rounds; round++ {
		p := begin("")
		closed.watch(p, time.Sleep)
		kill(p)

		address := freeAddress(t)
		p = begin(fmt.Sprintf("live = { listen = %q }\n", address))
		var page []byte
		scrape := func() {
			var err error
			page, err = get(address, "/metrics")
			rig.Must(t, err)
		}
		scraped.watch(p, func(length time.Duration) {
			from := now()
			for n := range length / time.Second {
				scrape()
				sleepUntil(from + (n+1)*time.Second)
			}
		})
		if bytes.Count(page, []byte("\nedgesoak_temperature_celsius")) < channels/2 || !bytes.Contains(page, []byte("ttft_seconds_bucket")) {
			t.Fatalf("the page lacks zones or histograms\n%s", page)
		}
		if round == rounds {
			for range moreScrapes {
				scrape()
			}
			scraped.peakMiB = max(scraped.peakMiB, peakMiB(p.pid))
		}
		kill(p)
	}
	figure{"CPU added by a scrape each second", "% of a core", scraped.percent() - closed.percent()}.alone(atMost(0.1, "% of a core"))
	figure{"Peak RSS added by scrapes", "MiB", scraped.peakMiB - closed.peakMiB}.alone(atMost(2, "MiB"))
}
