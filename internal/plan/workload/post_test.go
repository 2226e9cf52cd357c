package workload

import (
	"strings"
	"testing"

	"edgesoak/internal/analysis/metrics"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

const retrieval = `{"input": ["a", "b"]}` + "\n" + `{"query": "q", "documents": ["a", "b"], "fields": {"top_n": 1}}`

func TestWholeRepliesAreValidated(t *testing.T) {
	for kind, replies := range map[string]map[string]string{
		"embedding": {
			`{"data": [{"index": 1, "embedding": [1, -2e-3]}, {"index": 0, "embedding": "AACAPwAAAEA="}], "usage": {"prompt_tokens": 7}}`: "",
			`{"data": [{"embedding": [1, 2]}]}`:                                                "1 embeddings for 2 inputs",
			`{"data": [{"embedding": [1, 2]}, {"embedding": [1]}]}`:                            "1 dimensions",
			`{"data": [{"embedding": [1, 2]}, {"embedding": [1, null]}]}`:                      "not a finite number",
			`{"data": [{"embedding": [1, 2]}, {"embedding": [1, 1e999]}]}`:                     "not a finite number",
			`{"data": [{"embedding": [1, 2]}, {"embedding": "AACAPwAAwH8="}]}`:                 "not a finite number",
			`{"data": [{"embedding": []}, {"embedding": []}]}`:                                 "not one list",
			`{"data": [{"embedding": [[1, 2]]}, {"embedding": [[1, 2]]}]}`:                     "not one list",
			`{"data": [{"index": 0, "embedding": [1, 2]}, {"index": 0, "embedding": [1, 2]}]}`: "twice",
			`{"data": [{"embedding": [1, 2]}, {"embedding": [0, -0.0]}]}`:                      "all zeros",
			`{"data": [{"embedding": [1, 2]}, {"embedding": "AAAAAAAAAAA="}]}`:                 "all zeros",
			`{"data": [{"embedding": [1, 2]}, {"embedding": [1, 2]}]}`:                         "same vector",
			`<html>`: "not a list of embeddings",
		},
		"rerank": {
			`{"results": [{"index": 1, "relevance_score": 2}, {"index": 0, "relevance_score": -1.5}], "usage": {"total_tokens": 7}}`: "",

			`{"results": [{"index": 1, "relevance_score": 2}]}`:                                     "1 of 2 documents",
			`{"results": [{"index": 1, "relevance_score": 2}, {"index": 1, "relevance_score": 1}]}`: "twice",
			`{"results": [{"index": 1, "relevance_score": 2}, {"index": 2, "relevance_score": 1}]}`: "no index",
			`{"results": [{"index": 1, "relevance_score": 2}, {"index": 0, ` +
				`"relevance_score": null}]}`: "not a finite number",
		},
	} {
		for body, words := range replies {
			var row trace.Request
			request := sourceOf(t, "p", retrieval, manifest.Group{Kind: kind}).Client().Next()
			err := request.Call.Validate([]byte(body), &row)
			request.Finish(&row)
			if words == "" && (err != nil || *row.InputTokens != 7 || *row.Inputs != 2) ||
				words != "" && (err == nil || !strings.Contains(err.Error(), words)) {
				t.Errorf("%s: got %v, want %q", body, err, words)
			}
		}
	}
}

func TestOneVectorIsBrokenOnlyForTextsThatAnyTokenizerTellsApart(t *testing.T) {
	long := strings.Repeat("The same opening. ", 40)
	for _, c := range []struct {
		first, second string
		broken        bool
	}{
		{"We open at nine.", "Tea is free.", true},
		{"九点开门", "茶是免费的", true},
		{"We open at nine.", "We open at nine.", false},
		{"Café open?", "cafe  OPEN", false},
		{long + "One end.", long + "Another end.", false}, // a server may cut a long text
	} {
		client := sourceOf(t, "p", `{"input": "`+c.first+`"}`+"\n"+`{"input": "`+c.second+`"}`, manifest.Group{Kind: "embedding"}).Client()
		for _, want := range []bool{false, c.broken} {
			var row trace.Request
			err := client.Next().Call.Validate([]byte(`{"data": [{"embedding": [1, 2]}]}`), &row)
			if row.AnswerBroken != want || (err != nil) != want {
				t.Errorf("%.20q and %.20q: broken %v, %v", c.first, c.second, row.AnswerBroken, err)
			}
		}
	}
}

func TestFaultyRetrievalLines(t *testing.T) {
	for line, words := range map[string]string{
		`{"query": "q"}`:                  "needs a query and its documents",
		`{"query": "q", "documents": []}`: "documents must list 1 to 1000",
		`{"input": ["a", ""]}`:            "text 2 is empty",
		`{"input": [1, 2]}`:               "list of texts",
		`{"input": "a", "expect": "b"}`:   "expect has no effect",
	} {
		wantFault(t, "p.jsonl", line, 1, words)
	}
}

func TestEveryKindHasARowOfFigures(t *testing.T) {
	for _, kind := range Kinds {
		if !metrics.KindOf(kind.Name).Requests || kind.Input == "" || kind.Example == "" {
			t.Errorf("%s needs a row in metrics.Kinds, an Input and an Example", kind.Name)
		}
	}
}

func FuzzWholeReplies(f *testing.F) {
	f.Add(`{"data": [{"index": 1, "embedding": [1, 2]}, {"index": 0, "embedding": "AACAPwAAAEA="}]}`)
	f.Add(`{"results": [{"index": 1, "relevance_score": 2}, {"index": 0, "relevance_score": 1}]}`)
	f.Fuzz(func(t *testing.T, body string) {
		for _, kind := range []string{"embedding", "rerank"} {
			var row trace.Request
			err := sourceOf(t, "p", retrieval, manifest.Group{Kind: kind}).Client().Next().Call.Validate([]byte(body), &row)
			if err == nil && strings.Count(body, "{") < 3 {
				t.Fatalf("%s passes as two results", body)
			}
		}
	})
}
