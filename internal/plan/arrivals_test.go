package plan

import "testing"

func TestMistakesInRangesCancelsAndReplaysAreNamed(t *testing.T) {
	const rates = "rate = { from = 1, to = 5 }\n"
	timed := `{"id":"a","prompt":"one","at_s":0}` + "\n" + `{"id":"b","prompt":"two","at_s":60}` + "\n"
	for _, c := range []struct{ text, prompts, where, words string }{
		{"rate = { from = 5, to = 1 }", timed, "plan.toml:11", "must be above from"},
		{"rate = { from = 1 }", timed, "plan.toml:11", "to"},
		{"rate = { from = 1, to = 5, attainment = 95 }", timed, "plan.toml:11", "is written 0.95"},
		{"concurrency = { from = 1, to = 2.5 }", timed, "plan.toml:11", "a whole number"},
		{"input_tokens = { from = 16, to = 500 }", timed, "plan.toml:11", "a range is for rate or concurrency"},
		{"concurrency = { from = 1, to = 4 }\nstart = 'cold'", timed, "plan.toml:11", "its concurrency is 1"},
		{rates + "duration = '1h'\nsteady = { after = '1m' }", timed, "plan.toml:13", "steps are short"},
		{rates + criterion("B", "capacity", "min = 6"), timed, "plan.toml:15", "raise its to"},
		{rates + criterion("B", "capacity", "max = 4"), timed, "plan.toml:15", "takes a min"},
		{criterion("B", "capacity", "min = 1"), timed, "plan.toml:13", "needs a range"},
		{rates + "[[group]]\nname = 'X'\nwith = ['B']", timed, "plan.toml:14", "B is a range"},
		{"cancel = { share = 20, after = '1s' }", timed, "plan.toml:11", "is written 0.2"},
		{"cancel = { share = 0.2 }", timed, "plan.toml:11", "after"},
		{"cancel = { share = 0.2, after = '5s' }\ntimeout = '5s'", timed, "plan.toml:11", "before its user would give up"},
		{"cancel = { share = 0.2, after = '1s' }\nstart = 'cold'", timed, "plan.toml:11", "cold group"},
		{"arrival = 'replay'", timed + `{"id":"c","prompt":"three"}`, "prompts.jsonl:3", "has no time"},
		{"arrival = 'replay'\nrate = 1", timed, "plan.toml:12", "at its own at_s"},
		{"arrival = 'replay'\nconcurrency = 2", timed, "plan.toml:12", "closed loop"},
		{"arrival = 'replay'\nrequests = 3", timed, "plan.toml:12", "makes 2 requests"},
		{"arrival = 'replay'\nengine = 'decider'", timed, "plan.toml:11", "decision files have no times"},
		{"arrival = 'replay'\nduration = '1h'\nsteady = { after = '30m' }", timed, "plan.toml:12", "is not repeated"},
	} {
		t.Run(c.text, func(t *testing.T) {
			wantOnly(t, faultsOf(t, map[string]string{"plan.toml": base + c.text + "\n", "prompts.jsonl": c.prompts}, Options{}), c.where, c.words)
		})
	}
}
