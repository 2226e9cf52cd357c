package runs

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"edgesoak/internal/analysis/summary"
)

// scripted is a server that gives every chat one reply.
type scripted struct {
	// routes holds the bodies of the other routes.
	routes map[string]string
	model  string
	texts  []string
	// served, if set, counts the chats. Another model answers after the sixth.
	served *atomic.Int64
	// silence comes before end, which holds the last event's finish reason and further fields.
	silence     time.Duration
	finish, end string
}

func (s scripted) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if body, found := s.routes[r.URL.Path]; found {
		fmt.Fprint(w, body)
		return
	} else if r.URL.Path != "/v1/chat/completions" {
		http.NotFound(w, r)
		return
	}
	if s.served != nil && s.served.Add(1) > 6 {
		s.model = "smol"
	}
	for _, text := range s.texts {
		quoted, _ := json.Marshal(text)
		fmt.Fprintf(w, "data: {\"model\":%q,\"choices\":[{\"delta\":{\"content\":%s}}]}\n\n", s.model, quoted)
		w.(http.Flusher).Flush()
		time.Sleep(5 * time.Millisecond)
	}
	time.Sleep(s.silence)
	fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":{},\"finish_reason\":%q}]%s}\n\ndata: [DONE]\n\n", s.finish, s.end)
}

func TestRepliesThatWouldFlatterADevice(t *testing.T) {
	usage := func(in, out int) string {
		return fmt.Sprintf(`,"usage":{"prompt_tokens":%d,"completion_tokens":%d}`, in, out)
	}
	llama := func(promptEnd string) map[string]string {
		return map[string]string{
			"/v1/models": `{"data":[{"id":"qwen3-8b","owned_by":"llamacpp"}]}`, "/props": `{"default_generation_settings":{"n_ctx":4096}}`,
			"/apply-template": `{"prompt":"<|assistant|>` + promptEnd + `"}`,
		}
	}
	gateway := map[string]string{"/v1/models": `{"data":[{"id":"phi"},{"id":"smol"}]}`}
	alone := map[string]string{"/v1/models": `{"data":[{"id":"qwen3-8b"}]}`}
	blue := []string{"It is", " blue", "."}
	type testCase struct {
		scripted
		exit int
		// shows is a request's error code, or a finding's.
		shows string
	}
	together(t, map[string]testCase{
		"healthy":                {scripted{routes: llama(""), texts: blue, finish: "length", end: usage(4032, 64)}, 0, ""},
		"an answer after tags":   {scripted{texts: []string{"<th", "ink>red</th", "ink>", "blue"}, finish: "stop"}, 0, ""},
		"right only in its tags": {scripted{texts: []string{"<think>blue</think>", "green"}, finish: "stop"}, 1, ""},
		"cut inside its tags":    {scripted{texts: []string{"<think>", "blue"}, finish: "length"}, 1, "empty"},
		"the template's tag":     {scripted{routes: llama(`<think>\n`), texts: blue, finish: "length"}, 1, "empty"},
		"one newline":            {scripted{texts: []string{"\n"}, finish: "stop"}, 1, "empty"},
		"a shifted context":      {scripted{routes: llama(""), texts: blue, finish: "stop", end: usage(4080, 64)}, 3, "prompt_cut"},
		"a silent worker":        {scripted{texts: []string{"blue"}, silence: time.Second, finish: "stop", end: usage(0, 0)}, 4, ""},
		"a gateway's alias":      {scripted{routes: gateway, model: "qwen3-8b", texts: blue, finish: "stop"}, 0, ""},
		"another model":          {scripted{routes: gateway, model: "smol", texts: blue, finish: "stop"}, 4, ""},
		"another, and no list":   {scripted{model: "smol", texts: blue, finish: "stop"}, 4, ""},
		"its file, and no list":  {scripted{model: "Qwen3-8B-Q4_0.gguf", texts: blue, finish: "stop"}, 0, ""},
		"a fallback": {scripted{
			routes: alone, model: "qwen3-8b", served: new(atomic.Int64), texts: blue, finish: "stop",
		}, 3, "wrong_model"},
		"a nameless model":  {scripted{routes: gateway, texts: blue, finish: "stop"}, 3, "wrong_model"},
		"remembered drafts": {scripted{texts: blue, finish: "stop", end: `,"timings":{"draft_n":2}`}, 3, "drafts_remembered"},
	}, func(b bench, c testCase) {
		server := httptest.NewServer(c.scripted)
		defer server.Close()
		b.write("sky.jsonl", `{"prompt":"What colour is the sky?","expect":["blue"],"forbid":["red"]}`)
		r := b.run(c.exit, "[engine]\nkind = 'openai'\nmodel = 'qwen3-8b'\nurl = '"+server.URL+"'\n[idle]\nduration = '0s'\n"+
			"[workload]\nprompts = 'sky.jsonl'\nmax_tokens = 64\n[[group]]\nname = 'B'\nrequests = 8\n"+
			"[[criterion]]\ngroup = 'B'\nmetric = 'latency_ms.p50'\nmax = 60000\n"+
			"[[criterion]]\ngroup = 'B'\nmetric = 'answer_pass_rate'\nmin = 0.1\n")
		shown := string(r.requests[len(r.requests)-1].ErrorCode) == c.shows || r.finds(c.shows)
		r.want(c.shows == "" || shown, "nothing shows %s", c.shows)
	})
}

func (r result) finds(code string) bool {
	return slices.ContainsFunc(r.Findings, func(f summary.Finding) bool { return f.Code == code && f.TouchedVerdict })
}

func TestEveryLaunchIsHeldToTheManifest(t *testing.T) {
	together(t, map[string]int{"CUDA": 0, "CPU": 3}, func(b bench, exit int) {
		later := map[int]string{0: "CUDA", 3: "CPU"}[exit]
		// A launch has --port, and a question about the flags ends with --version or --help.
		b.write("server", `#!/bin/sh
case "$*" in *--version*|*--help*) exec '`+binary+`' sim llama-server "$@" ;; esac
backend=CUDA; [ -e launched ] && backend=`+later+`
touch launched
exec '`+binary+`' sim llama-server "$@" --sim-backend $backend
`)
		plan := base() + "[require]\nbackend = 'CUDA'\n"
		for _, group := range []string{"name = 'first'", "name = 'cold'\nstart = 'cold'", "name = 'last'"} {
			name, _, _ := strings.Cut(strings.TrimPrefix(group, "name = "), "\n")
			plan += "[[group]]\n" + group + "\nclasses = ['short']\nrequests = 2\n[[criterion]]\ngroup = " + name +
				"\nmetric = 'ttft_ms.max'\nmax = 60000\nmin_samples = 2\n"
		}
		r := b.run(exit, plan)
		for name, voided := range map[string]bool{"first": false, "cold": exit != 0, "last": exit != 0} {
			r.want(strings.Contains(fmt.Sprint(r.group(name).Voided), "its backend is CPU in place of CUDA") == voided,
				"%s: %v", name, r.group(name).Voided)
		}
	})
}
