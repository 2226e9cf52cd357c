package decisions

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"edgesoak/inference"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

func TestColdWarmOpenAndAlone(t *testing.T) {
	parallel(t)
	o := run(t, threeQuestions, engine()+`api_key_env = "DECIDER_KEY"
[[group]]
name = "cold"
start = "cold"
requests = 2
[[group]]
name = "alone"
tool = "ardana-run"
requests = 2
[[group]]
name = "warm"
requests = 5
slo = { deadline = "5m" }
[[group]]
name = "open"
rate = 5
requests = 4
[[criterion]]
group = "warm"
metric = "deadline_attainment"
min = 1
`, 0, "DECIDER_KEY=hunter2", "ARDANA_KEEP_ALIVE=1ms") // inherited, so it must not count

	identity := o.manifest.Config.Engines[manifest.DefaultEngine]
	if !strings.HasPrefix(identity.Build, "ardana ") || identity.Model != model || identity.Quantization == trace.Unknown ||
		len(identity.Files) != 2 || len(identity.Files[0].SHA256) != 64 || o.summary.Simulated != simulated {
		t.Errorf("identity: %+v", identity)
	}
	if settings := identity.Settings; settings["connections"] != "reused" || settings["validation"] == "" ||
		!strings.Contains(settings["show"], "isolated_levels") || strings.Contains(settings["show"], `"/`) {
		t.Errorf("settings: %v", settings)
	}
	if strings.Contains(fmt.Sprint(o), "hunter2") {
		t.Error("the key is in the record")
	}

	rows := map[string]int{"true": 5, "false": 3}[identity.Settings["isolated_levels"]]
	warm, cold, open, alone := o.group(t, "warm"), o.group(t, "cold"), o.group(t, "open"), o.group(t, "alone")
	if warm.Success != 5 || *warm.Questions != 15 || *warm.Rows != 5*rows || warm.TTFTMS != nil ||
		warm.TokensPerS != nil || warm.Voided != nil {
		t.Errorf("warm: %+v", warm)
	}
	// A cold wait holds both the start-up and the first decision.
	if cold.Success != 2 || cold.ColdWaitMS.Min < cold.StartupMS.Min+cold.LatencyMS.Min-1 {
		t.Errorf("cold: wait %+v, start-up %+v, latency %+v", cold.ColdWaitMS, cold.StartupMS, cold.LatencyMS)
	}
	if open.Scheduled != 4 || open.Success != 4 {
		t.Errorf("open: %+v", open)
	}
	load, answer, total := alone.Tool["load_ms"], alone.Tool["answer_ms"], alone.Tool["total_ms"]
	if total == nil || total.N != 2 || len(alone.ToolRuns) != 2 || load.Min <= 0 || answer.Min <= 0 ||
		total.Mean < load.Mean+answer.Mean-20 || alone.LatencyMS != nil {
		t.Errorf("alone: load %+v, answer %+v, total %+v, runs %+v", load, answer, total, alone.ToolRuns)
	}
}

func TestAModelThatIsNotPulledIsNeverDownloaded(t *testing.T) {
	parallel(t)
	absent := []string{"no-such-model:1b"}
	if simulated {
		absent = append(absent, "decider:4b") // in its catalogue, so "show" succeeds
	}
	for _, name := range absent {
		o := run(t, oneRow, strings.Replace(engine(), model, name, 1)+"[[group]]\nname = 'B'", 4)
		if !strings.Contains(o.printed, "ardana pull "+name) {
			t.Errorf("no command to run in:\n%s", o.printed)
		}
	}
}

func TestAnUnloadedModelVoidsTheGroup(t *testing.T) {
	parallel(t)
	o := run(t, oneRow, engine("--keep-alive", "100ms")+`[[group]]
name = "B"
think = "2s"
duration = "1s"
[[criterion]]
group = "B"
metric = "latency_ms.max"
max = 1e9
min_samples = 1
`, 3)
	if voided := o.group(t, "B").Voided; !strings.Contains(strings.Join(voided, " "), "not loaded") {
		t.Errorf("voided: %q", voided)
	}
}

func TestAModelThatIsLoadedAgainWithinAGroupVoidsIt(t *testing.T) {
	parallel(t)
	args := []string{"--keep-alive", "500ms"}
	if simulated {
		args = append(args, "--sim-load", "1500ms")
	}
	o := run(t, oneRow, engine(args...)+"[[group]]\nname = 'B'\nthink = '1s'\nrequests = 2\n", 3)
	if voided := o.group(t, "B").Voided; !strings.Contains(strings.Join(voided, " "), "not loaded when request") {
		t.Errorf("voided: %q", voided)
	}
}

func TestAttachingLearnsTheRowsFromTheAnswers(t *testing.T) {
	parallel(t)
	server := serve(t, inference.Spec{})
	identity, err := server.Identify(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	attach := fmt.Sprintf("[engine]\nkind = 'ardana'\nurl = %q\nreuse_connections = false\n", server.URL())
	const group = "[[group]]\nname = 'B'\nrequests = 2\n"
	o := run(t, threeQuestions, attach+group, 0)
	seen, rows := o.manifest.Config.Engines[manifest.DefaultEngine],
		map[string]int{"true": 10, "false": 6}[identity.Settings["isolated_levels"]]
	if !seen.Attached || seen.Model != model || seen.Simulated != simulated || seen.Settings["connections"] == "reused" ||
		*o.group(t, "B").Rows != rows {
		t.Errorf("%+v, %d rows", seen, *o.group(t, "B").Rows)
	}
	if o := run(t, `{"model": "decider:99b", `+oneRow[1:], attach+group, 4); !strings.Contains(o.printed, "ardana pull decider:99b") {
		t.Errorf("a request for an absent model was sent:\n%s", o.printed)
	}
}

func TestAFullQueueRefusesOnceAndIsDrained(t *testing.T) {
	parallel(t)
	server := serve(t, inference.Spec{Args: []string{"--max-queued-rows", "60"}})
	many := func(rows int) inference.Call {
		questions := make([]string, rows)
		for i := range questions {
			questions[i] = fmt.Sprintf(`"q%d": {"type": "noul", "instructions": "Is part %[1]d broken?"}`, i)
		}
		return inference.Call{
			Post: inference.Post{Body: []byte(`{"state": "The pump is rattling.", "questions": {` + strings.Join(questions, ",") + `}}`)},
		}
	}
	if loaded, known := server.Resident(t.Context()); loaded || !known {
		t.Error("the model is loaded before any request")
	}
	if row := server.Do(t.Context(), many(61)); row.ErrorCode != trace.ErrorHTTP || row.HTTPStatus != 503 || *row.Rows != 61 {
		t.Fatalf("61 rows: %+v", row)
	}
	if row := server.Do(t.Context(), many(1)); row.Status != trace.StatusSuccess {
		t.Fatalf("warm-up: %+v", row)
	}

	// These rows fill the queue after their client has left, so the next 60 fit only once they are done.
	abandoned := many(60)
	abandoned.Timeout = 200 * time.Millisecond
	if row := server.Do(t.Context(), abandoned); row.Status != trace.StatusTimeout || row.LastContentMS != nil {
		t.Fatalf("abandoned: %+v", row)
	}
	if err := server.WaitIdle(t.Context()); err != nil {
		t.Fatal(err)
	}
	if row := server.Do(t.Context(), many(60)); row.Status != trace.StatusSuccess {
		t.Errorf("after draining: %+v", row)
	}
}
