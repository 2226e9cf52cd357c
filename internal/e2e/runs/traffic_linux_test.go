package runs

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"edgesoak/internal/e2e/rig"
	"edgesoak/trace"
)

const png = "\x89PNG\r\n\x1a\n and the rest of a picture"

// listener is a plain OpenAI server that keeps what it was sent, and counts a token for each word.
type listener struct {
	mu     sync.Mutex
	bodies []string
}

func (l *listener) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/v1/chat/completions" {
		http.NotFound(w, r)
		return
	}
	body, _ := io.ReadAll(r.Body)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.bodies = append(l.bodies, string(body))
	fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":{\"content\":\"Answer-%d\"},\"finish_reason\":\"stop\"}],"+
		"\"usage\":{\"prompt_tokens\":%d,\"completion_tokens\":1}}\n\ndata: [DONE]\n\n", len(l.bodies), 10+len(strings.Fields(string(body))))
}

// listen returns the start of a plan for a listener, up to the keys of [workload], and what it has heard.
func (b bench) listen() (plan string, heard func() []string) {
	l := &listener{}
	server := httptest.NewServer(l)
	b.Cleanup(server.Close)
	return fmt.Sprintf("[idle]\nduration = '0s'\n[engine]\nkind = 'openai'\nmodel = 'm'\nurl = %q\n[workload]\n",
			server.URL), func() []string {
			l.mu.Lock()
			defer l.mu.Unlock()
			return slices.Clone(l.bodies)
		}
}

func (r result) page() string {
	page, err := os.ReadFile(filepath.Join(r.dir, "report.html"))
	rig.Must(r.T, err)
	return string(page)
}

func TestConversationsHaveFiguresByTurnInBothLoops(t *testing.T) {
	b := newBench(t)
	b.write("prompts.jsonl", `{"class": "talk", "turns": ["Do you have tea?", "Which kinds?", {"prompt": "And now?", "expect": "simulated"}]}
{"id": "broken", "class": "broken", "turns": ["Hello", "[[sim:refuse]]", "Never", "sent"]}
{"id": "wordy", "class": "wordy", "turns": ["Hello", "`+strings.Repeat("More words. ", 200)+`", "Never"]}`)
	r := b.run(1, base("-c", "256", "-np", "1")+`
[[group]]
name = "B"
classes = ["talk"]
requests = 6
[[group]]
name = "open"
classes = ["talk"]
rate = 20
think = "20ms"
requests = 8
[[group]]
name = "failing"
classes = ["broken", "wordy"]
requests = 4
[[criterion]]
group = "B"
metric = "by_turn.3.ttft_ms.max"
max = 60000
min_samples = 2
`)
	closed, open := r.group("B"), r.group("open")
	cached := func(turn string) float64 { return closed.ByTurn[turn].CachedTokens.Max }
	r.want(cached("1") == 0 && cached("2") > 0 && cached("3") > cached("2") && closed.Voided == nil,
		"cached tokens by turn: %v %v %v, %v", cached("1"), cached("2"), cached("3"), closed.Voided)
	r.want(closed.ByTurn["3"].AnswersChecked == 2 && closed.AnswersChecked == 2 && r.Criteria[0].Result == "pass",
		"turn 3: %+v", r.Criteria[0])
	r.want(open.Attempts == 8 && open.ByTurn["1"].Attempts == 3, "8 turns of an open loop are %d, in %d conversations",
		open.Attempts, open.ByTurn["1"].Attempts)
	ended := map[string]float64{}
	for _, request := range r.requests {
		r.want(request.Group != "open" || request.ConversationTurn == 1 || request.SentMS >= ended[request.ConversationID]+19.9,
			"%s did not wait for its user to think", request.ID)
		ended[request.ConversationID] = request.DoneMS
	}
	sends := r.eventsOf(trace.EventSend)
	r.want(sends[len(sends)-1].Values["conversation_turn"] == 2, "a turn that never ended would lose its number: %+v", sends[len(sends)-1])
	failing := r.group("failing")
	r.want(failing.Error == 2 && failing.UnsentTurns == 3 && r.warns("history_exceeds_context"),
		"%d errors and %d unsent turns", failing.Error, failing.UnsentTurns)
	r.want(strings.Contains(r.report(), "an earlier turn failed: 3 turns") && strings.Contains(r.page(), "TTFT by turn"),
		"the reports do not show the turns")
}

func TestWhatAPlanAndItsPromptsSayReachesTheServer(t *testing.T) {
	b := newBench(t)
	b.write("pictures/a.png", png)
	b.write("system.txt", "\ufeffYou are a kiosk.\r\n")
	b.write("prompts.jsonl", `{"turns": [{"prompt": "One", "images": ["pictures/a.png"]}, "Two"]}
{"system": "Own", "prompt": "Three", "fields": {"json_schema": {"properties": {"y": {}, "b": {}}}, "top_k": 3}}
{"source": "mine", "messages": [{"role": "user", "content": "Four"}, {"role": "assistant", "content": "Five"}]}`)
	plan, heard := b.listen()
	plan += `prompts = "prompts.jsonl"
system_file = "system.txt"
[workload.sampling.json_schema]
properties = { zebra = { type = "string" }, mole = {}, ant = {} }
required = ["zebra"]
[[group]]
name = "B"
requests = 4
`
	r := b.run(0, plan)
	bodies := heard()[len(heard())-4:]
	for i, parts := range [][]string{
		{`"properties":{"zebra":{"type":"string"},"mole":{},"ant":{}},"required"`,
			`You are a kiosk."`, "data:image/png;base64," + base64.StdEncoding.EncodeToString([]byte(png))},
		{"data:image/png", fmt.Sprintf(`"Answer-%d"`, len(heard())-3), `"Two"`},
		{`"properties":{"y":{},"b":{}}`, `"top_k":3`, `\nOwn"`},
	} {
		for _, part := range parts {
			r.want(strings.Contains(bodies[i], part), "request %d lacks %s: %s", i+1, part, bodies[i])
		}
	}
	opening := func(body string) string { return strings.Split(body, "You are")[0] }
	r.want(opening(bodies[0]) == opening(bodies[1]) && opening(bodies[0]) != opening(bodies[3]),
		"only the turns of one conversation may share their start:\n%s", strings.Join(bodies, "\n"))
	r.want(strings.Contains(bodies[3], "Four") && !strings.Contains(bodies[3], "Five"), "the reference answer is sent: %s", bodies[3])
	const warning = `prompts.jsonl: these names are not read: "source"`
	r.want(r.warns("prompt_file") && strings.Contains(r.printed, warning), "no warning names the key")
	told := strings.Join(strings.Fields(b.edgesoak("doctor", "plan.toml").Stdout), " ")
	r.want(strings.Contains(told, warning) && strings.Contains(told, `system: "You are a kiosk." user: "One"`), "doctor says: %s", told)

	b.write("pictures/a.png", png+"!")
	r.want(b.run(0, plan).manifest.TestID != r.manifest.TestID, "another image is the same test")
}

func TestASpreadOrderMeetsEveryClassEarly(t *testing.T) {
	b := newBench(t)
	b.write("prompts.csv", "Class;Prompt\r\n"+strings.Repeat("short;Tea, or coffee?\r\n", 6)+strings.Repeat("long;Tell me all\r\n", 3))
	r := b.run(0, strings.Replace(base(), "prompts.jsonl", "prompts.csv", 1)+"[[group]]\nname = 'B'\norder = 'spread'\nrequests = 3\n")
	r.want(strings.HasSuffix(r.order(), "B:1 B:7 B:2"), "the order was %s", r.order())

	rig.Must(b, os.Remove(filepath.Join(b.dir, "plan.toml")))
	b.edgesoak("init").Want(0)
	written, err := os.ReadFile(filepath.Join(b.dir, "plan.toml"))
	r.want(err == nil && strings.Contains(string(written), "\norder = \"spread\""), "init does not write the order: %v", err)
}

func TestChecksSeeToolCallsAndJSON(t *testing.T) {
	b := newBench(t)
	const tools = `"fields": {"tools": [{"type": "function", "function": {"name": "get_weather", ` +
		`"parameters": {"properties": {"city": {"enum": ["Oslo"]}}}}}]}`
	b.write("prompts.jsonl",
		`{"id": "call", "class": "good", "prompt": "Weather?", "expect": ["get_weather", "Oslo"], "expect_json": true, `+tools+`}
{"id": "json", "class": "good", "prompt": "JSON", "expect_json": true, "fields": {"response_format": {"type": "json_object"}}}
{"id": "other-city", "class": "bad", "prompt": "Weather?", "expect": "Bergen", `+tools+`}
{"id": "cut-short", "class": "bad", "prompt": "Weather?", "expect_json": true, "max_tokens": 2, `+tools+`}`)
	r := b.run(0, base()+"[[group]]\nname = 'B'\nrequests = 4\n")
	g := r.group("B")
	r.want(*g.Classes["good"].AnswerPassRate == 1 && *g.Classes["bad"].AnswerPassRate == 0, "failed checks: %+v", g.FailedChecks)
	printed := strings.Join(strings.Fields(r.report()), " ")
	r.want(strings.Contains(printed, "other-city 1 of 1 missing: Bergen") &&
		strings.Contains(printed, "cut-short 1 of 1 not valid JSON; max_tokens cut 1"), "the report does not name the prompts")
}

func TestASweepOfPromptLengths(t *testing.T) {
	b := newBench(t)
	probed, _ := b.listen()
	const group = "[[group]]\nname = 'depth'\ninput_tokens = [128, 512]\nrequests = 3\n"
	for _, plan := range []string{strings.Replace(base("--sim-prefill", "10us"), `prompts = "prompts.jsonl"`, "", 1), probed} {
		r := b.run(0, plan+group)
		for _, length := range []float64{128, 512} {
			counted := r.group(fmt.Sprint("depth/", length)).InputTokens
			r.want(counted.N == 3 && math.Max(counted.Max-length, length-counted.Min) <= 0.02*length, "%v tokens came out as %+v", length, counted)
		}
		r.want(r.Sweeps[0].Steps[1].Load == 512 && strings.Contains(r.page(), "TTFT against prompt length"), "the sweep is not drawn")
	}
	b.write("plan.toml", base("-c", "512", "-np", "1")+group)
	b.edgesoak("run", "plan.toml").Want(2, "plan.toml:17: group depth/512", "beyond the context")
	b.write("plan.toml", base()+strings.Replace(group, "512", "9000", 1))
	b.edgesoak("run", "plan.toml").Want(4, "plan.toml:17: group depth/9000", "beyond the context")
}

func TestOneLlamaServerTakesEveryKindOfRequest(t *testing.T) {
	b := newBench(t)
	b.write("refund.json", `{"state": "It rattles.", "questions": {"broken": {"type": "noul", "instructions": "Is it broken?"}}}`)
	b.write("prompts.jsonl", `{"prompt": "Hello"}
{"input": ["One", "Two", "Three"]}
{"query": "Tea?", "documents": ["We open at nine.", "Tea is free."]}`)
	r := b.run(0, strings.Replace(base(), "max_tokens", "decisions = ['refund.json']\nmax_tokens", 1)+`
[[group]]
name = "B"
requests = 2
with = ["index"]
[[group]]
name = "index"
request = "embedding"
requests = 4
[[group]]
name = "rank"
request = "rerank"
requests = 3
[[group]]
name = "decide"
request = "decision"
requests = 2
[[criterion]]
group = "index"
metric = "inputs_per_s"
min = 0.001
min_samples = 4
`)
	index, rank := r.group("index"), r.group("rank")
	r.want(r.Verdict == "accepted" && *index.Inputs == 8 && *rank.Inputs == 6 && *r.group("decide").Questions == 2,
		"%s, with %d and %d inputs", r.Verdict, *index.Inputs, *rank.Inputs)
	r.want(math.Abs(*index.InputsPerS**index.WindowS-8) < 0.01 && index.TTFTMS == nil && index.LatencyMS.N == 4,
		"embeddings: %+v", index.Requests)
	r.want(strings.Contains(r.report(), "inputs/s") && strings.Contains(r.page(), "Rerank latency"), "the reports do not show the retrieval")
}

func TestConversationsImagesAndFieldsReachAProduct(t *testing.T) {
	for _, resident := range []bool{false, true} {
		t.Run(fmt.Sprint("resident ", resident), func(t *testing.T) {
			b := newBench(t)
			b.write("a.png", png+strings.Repeat("too large for a variable", 10_000))
			b.write("prompts.jsonl", `{"turns": ["One", "Two"], "images": "a.png", "fields": {"tools": [1]}}`)
			script := `printf '{"messages":%s,"sampling":%s,"images":["%s"],` +
				`"conversation_id":"%s"}' "$EDGESOAK_MESSAGES" "$EDGESOAK_SAMPLING" "$EDGESOAK_IMAGES" "$EDGESOAK_CONVERSATION_ID" > heard; echo Mine`
			if resident {
				script = `echo '{"ready":true}'; while read -r line; do printf '%s' "$line" > heard; ` +
					`echo "{\"id\":\"$(cut -d'"' -f4 heard)\",\"text\":\"Mine\",\"done\":true}"; done`
			}
			b.write("ask", script)
			r := b.run(0,
				fmt.Sprintf("[idle]\nduration = '0s'\n[product]\ncommand = ['sh', 'ask']\nresident = %v\n"+
					"[workload]\nprompts = 'prompts.jsonl'\n[[group]]\nname = 'B'\nrequests = 2\n", resident))
			text, err := os.ReadFile(filepath.Join(b.dir, "heard"))
			rig.Must(t, err)
			var heard struct {
				Messages     []struct{ Content json.RawMessage }
				Sampling     struct{ Tools []int }
				Images       []string
				Conversation string `json:"conversation_id"`
			}
			rig.Must(t, json.Unmarshal(text, &heard))
			last := r.requests[len(r.requests)-1]
			r.want(len(heard.Messages) == 3 && strings.HasPrefix(string(heard.Messages[1].Content), `"Mine`) && len(heard.Sampling.Tools) == 1 &&
				heard.Conversation == last.ConversationID && last.Status == trace.StatusSuccess && heard.Images[0] == filepath.Join(b.dir, "a.png") &&
				strings.Contains(string(heard.Messages[2].Content), "base64") == resident, "the product heard %.600s", text)
		})
	}
}
