//go:build bench && linux

package bench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"edgesoak/internal/e2e/rig"
	runreport "edgesoak/internal/report"
	"edgesoak/internal/sim/runfolder"
)

func TestBatch(t *testing.T) {
	rack, dirs := t.TempDir(), make([]string, 1000)
	for i := range dirs {
		dirs[i] = filepath.Join(rack, fmt.Sprint("unit", i), "run")
		rig.Must(t, runfolder.Generate(dirs[i], runfolder.Options{Duration: 2 * time.Minute, Requests: 120, Seed: uint64(i)}))
	}
	seconds, _ := timeVerb(t, "report", rack)
	figure{"report on 1,000 units of 2 minutes, from their raw files", "s", seconds}.alone(atMost(10, "s"))
	for _, dir := range dirs {
		run, err := runreport.Read(dir, "html")
		rig.Must(t, err)
		rig.Must(t, run.Save())
	}
	seconds, mebibytes := timeVerb(t, "report", rack)
	figure{"The same with the summaries that a run saves", "s", seconds}.alone(atMost(10, "s"))
	figure{"Its peak RSS", "MiB", mebibytes}.alone(target{})
}

func TestGoodput(t *testing.T) {
	for name, form := range map[string][3]string{
		"CSV":  {"id,ttftMs,maxGapMs,tokens,success\n", "%d,%d,%d,%d,true\n", ""},
		"JSON": {`{"requests": [`, `{"id":"%d","ttftMs":%d,"maxGapMs":%d,"tokens":%d,"success":true},`, `{"id":"last","success":false}]}`},
	} {
		random, text := rand.New(rand.NewPCG(1, 1)), []byte(form[0])
		for i := 0; len(text) < 21<<20; i++ {
			text = fmt.Appendf(text, form[1], i, 100+random.IntN(300), 10+random.IntN(50), 1+random.IntN(99))
		}
		path := filepath.Join(t.TempDir(), "worksheet")
		rig.Must(t, os.WriteFile(path, append(text, form[2]...), 0o644))
		_, asText := timeVerb(t, "goodput", path, "--window", "1h", "--ttft", "300ms")
		_, asJSON := timeVerb(t, "goodput", path, "--window", "1h", "--json")
		figure{"Peak RSS of goodput on a 21 MiB worksheet in " + name, "MiB", max(asText, asJSON)}.alone(atMost(200, "MiB"))
	}
}
