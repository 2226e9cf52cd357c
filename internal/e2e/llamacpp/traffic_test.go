//go:build llama

package llamacpp

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func TestAConversationFindsItsHistoryInTheCache(t *testing.T) {
	f := newFolder(t)
	f.write("prompts.jsonl", fmt.Sprintf(`{"turns": [%q, %q, %q, %q, %q]}`, words(40, 1), words(9, 2), words(9, 3), words(9, 4), words(9, 5)))
	talk := f.run(engineTable + `
[workload]
prompts = "prompts.jsonl"
max_tokens = 16

[[group]]
name = "talk"
requests = 10
`).wantExit(0).group("talk")
	if first := talk.ByTurn["1"].CachedTokens; first.N != 2 || first.Max != 0 || talk.Voided != nil {
		t.Errorf("the first turns found %+v tokens cached: %v", first, talk.Voided)
	}
	for turn := 2; turn <= 5; turn++ {
		before, cached := talk.ByTurn[strconv.Itoa(turn-1)].InputTokens.Min, talk.ByTurn[strconv.Itoa(turn)].CachedTokens.Min
		if cached < before {
			t.Errorf("turn %d found %v tokens cached, after a prompt of %v", turn, cached, before)
		}
	}
}

func TestAHistoryBeyondTheContextIsNamed(t *testing.T) {
	f := newFolder(t)
	f.write("prompts.jsonl", fmt.Sprintf(`{"turns": [%q, %q, "never"]}`, words(600, 1), words(600, 2)))
	o := f.run(engineTable + "[workload]\nprompts = 'prompts.jsonl'\nmax_tokens = 4\n[[group]]\nname = 'talk'\nrequests = 3\n")
	if failed := o.requestsOf("talk")[1]; !strings.Contains(failed.Error, "history outgrew the context") || failed.UnsentTurns != 1 {
		t.Errorf("the second turn: %+v", failed)
	}
}

func TestMadeUpPromptsHaveTheirLength(t *testing.T) {
	f := newFolder(t)
	o := f.start("run", "--model", "tiny.gguf", "--input-tokens", "128,512").wait().wantExit(0)
	for _, length := range []float64{128, 512} {
		if counted := o.group(fmt.Sprint("depth/", length)).InputTokens; counted.N != 5 ||
			math.Max(counted.Max-length, length-counted.Min) > 0.02*length {
			t.Errorf("%v tokens came out as %+v", length, counted)
		}
	}
}

func TestASchemaIsObeyedInTheOrderWritten(t *testing.T) {
	f := newFolder(t)
	f.write("prompts.jsonl", `{"prompt": "aa bb", "expect_json": true}`)
	// The server runs the template's opening of an answer through the grammar, which fails with this model's tokenizer.
	f.write("plain.jinja", "{% for m in messages %}{{ m.content }}{% endfor %}")
	o := f.run(strings.Replace(engineTable, `"-t"`, `"--chat-template-file", "plain.jinja", "-t"`, 1) + `
[workload]
prompts = "prompts.jsonl"
max_tokens = 400

[workload.sampling.response_format]
type = "json_schema"

[workload.sampling.response_format.json_schema.schema]
type = "object"
properties = { zebra = { const = 1 }, mole = { const = 2 }, ant = { const = 3 } }
required = ["ant", "mole", "zebra"]

[[group]]
name = "B"
requests = 1
`).wantExit(0)
	if reply := o.requestsOf("B")[0]; !regexp.MustCompile(`(?s)zebra.*mole.*ant`).MatchString(reply.Answer) || !*reply.AnswerPass {
		t.Errorf("the answer was %q: %v", reply.Answer, reply.AnswerFaults)
	}
}

func TestEmbeddingsAndReranksBesideAChat(t *testing.T) {
	f := newFolder(t)
	f.write("prompts.jsonl", fmt.Sprintf(`{"class": "chat", "prompt": %q}
{"class": "pages", "input": [%q, %q, %q]}
{"class": "search", "query": "aa bb", "documents": [%[2]q, %[3]q]}`, words(12, 1), words(20, 2), words(30, 3), words(40, 4)))
	o := f.run(engineTable + `
[engines.embedder]
model = "tiny.gguf"
args = ["-t", "1", "-c", "1024", "--embeddings", "--pooling", "mean"]

[engines.ranker]
model = "tiny.gguf"
args = ["-t", "1", "-c", "1024", "--reranking"]

[workload]
prompts = "prompts.jsonl"
max_tokens = 32

[[group]]
name = "index"
engine = "embedder"
request = "embedding"
classes = ["pages"]
requests = 4

[[group]]
name = "rank"
engine = "ranker"
request = "rerank"
requests = 4

[[group]]
name = "B"
duration = "1s"
with = ["index", "rank"]
`).wantExit(0)
	index, rank := o.group("index"), o.group("rank")
	if index.Success != 4 || *index.Inputs != 12 || index.InputTokens.Min < 90 || rank.Success != 4 || *rank.Inputs != 8 {
		t.Errorf("embeddings: %+v\nreranks: %+v", index.Requests, rank.Requests)
	}
	for _, name := range []string{"B", "B/index", "B/rank"} {
		if g := o.group(name); g.Success == 0 || g.Success != g.Attempts {
			t.Errorf("%s: %d of %d succeeded", name, g.Success, g.Attempts)
		}
	}
}

func TestAServerThatDoesNotEmbedIsFoundBeforeTheLoad(t *testing.T) {
	o := newFolder(t).run(engineTable + "[workload]\nprompts = 'prompts.jsonl'\n[[group]]\nname = 'B'\n" +
		"[[group]]\nname = 'index'\nrequest = 'embedding'\n").wantExit(4)
	if !strings.Contains(o.stderr, "--embeddings") {
		t.Errorf("the message does not name the flag: %s", o.stderr)
	}
}
