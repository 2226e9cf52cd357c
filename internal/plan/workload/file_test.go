package workload

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"edgesoak/internal/format/usertext"
	"edgesoak/internal/record/manifest"
	"edgesoak/trace"
)

func read(name, text string) (*PromptFile, []Fault) {
	return ReadPrompts(&usertext.File{Path: name, Text: text}, nil)
}

func sourceOf(t *testing.T, name, text string, group manifest.Group) *Source {
	t.Helper()
	file, faults := read(name, text)
	if faults != nil {
		t.Fatalf("%s: %v", name, faults)
	}
	if group.Kind == "" {
		group.Kind = manifest.KindChat
	}
	group.AnswerChecks, group.Via = true, manifest.ViaServer
	return NewTraffic(&Inputs{Prompts: file}, 1, false).Source(group)
}

// sent words every request that a file gives once, when each is answered "A".
func sent(t *testing.T, name, text string) (requests []string) {
	t.Helper()
	s := sourceOf(t, name, text, manifest.Group{})
	for range s.selection.Len() {
		for c, first := s.Client(), true; first || c.InConversation(); first = false {
			r := c.Next()
			row := trace.Request{Status: trace.StatusSuccess, Answer: "A"}
			r.Finish(&row)
			requests = append(requests,
				fmt.Sprintf("%s %s %s %d %v %s", r.PromptID, r.Class, r.Call.Messages, r.Call.MaxTokens, row.AnswerFaults, encode(r.Call.Sampling)))
		}
	}
	return requests
}

func wantFault(t *testing.T, name, text string, line int, words string) {
	t.Helper()
	if _, faults := read(name, text); len(faults) != 1 || faults[0].Line != line || !strings.Contains(faults[0].Message, words) {
		t.Errorf("%q: got %v, want %q on line %d", text, faults, words, line)
	}
}

func TestPromptsReadAlikeHoweverTheyAreLaidOut(t *testing.T) {
	const messages = `[{"role":"system","content":"Be brief."},{"role":"user","content":"One"},{"role":"assistant","content":null},` +
		`{"role":"user","content":[{"type":"text","text":"Twö"}]}]`
	const first, second = `{"id": 7, "class": "short", "prompt": "Hi <b>", "max_tokens": 9}`, `{"messages": ` + messages + `, "_note": 1}`
	want := []string{`7 short [{"role":"user","content":"Hi <b>"}] 9 [] null`, "2 default " + messages + " 0 [] null"}
	for name, text := range map[string]string{
		"lines":    first + "\r\n" + second + "\r\n",
		"blanks":   "\n# mine\n" + first + "  \n\n\ufeff" + second,
		"array":    "[\n  " + first + ",\n  " + second + "\n]\n",
		"indented": strings.ReplaceAll(first+"\n"+second, ", ", ",\n  "),
		"exported": `{"ID": "7", "Class": "short", "Prompt": "Hi <b>", "messages": null, "max_tokens": 9.0}` + "\n" + second,
	} {
		if diff := cmp.Diff(want, sent(t, name, text)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestEveryFormatGivesWhatJSONLinesWould(t *testing.T) {
	const plain = `{"prompt": "Tea, or coffee?"}` + "\n" + `{"prompt": "\"Hot\" or not; say"}`
	const rich = `{"id": "a", "class": "x", "prompt": "Tea,\nor, so, coffee?", "expect": ["tea", "/b+/"], "max_tokens": 9}` + "\n" +
		`{"id": "b", "prompt": "Hi"}`
	const talk = `{"id": "a", "system": "Be brief.", "turns": ["One", "Two"]}`
	for _, c := range []struct{ name, text, same string }{
		{"p.txt", "# mine\nTea, or coffee?\r\n\r\n\"Hot\" or not; say\r\n", plain},
		{"p.csv", "Tea, or coffee?\n\"Hot\" or not; say\n", plain},
		{"p.csv", "Prompt\nTea, or coffee?\n\"\"\"Hot\"\" or not; say\"\n", plain},
		{"p.csv", "prompt;\nTea, or coffee?;\n\"\"\"Hot\"\" or not; say\";\n", plain},
		{"p.csv", "Frage\n\"Tea, or coffee?\"\n\"Hot\" or not; say\n", plain},
		{"p.csv", "Query\nTea, or coffee?\n\"Hot\" or not; say\n", plain},
		{"p.csv", "Input\nTea, or coffee?\n\"Hot\" or not; say\n", plain},
		{"p.csv", "User prompt\nTea, or coffee?\n\"Hot\" or not; say\n", plain},
		{"p.csv", "Questions\n\nid,question\n1,\"Tea, or coffee?\"\n2,\"Hot\" or not; say\n", plain},
		{"p.csv", "Good morning\n", `{"prompt": "Good morning"}`},
		{"p.json", `{"conversations": [{"from": "human", "value": "One"}], "tools": "[{\"name\": \"f\", \"a\": 1}]"}`,
			`{"prompt": "One", "fields": {"tools": [{"function": {"name": "f", "a": 1}, "type": "function"}]}}`},
		{"p.json", `{"conversations": [{"from": "human", "value": "One"}], "tools": ""}`, `{"prompt": "One"}`},
		{"p", "question\n\"Tea, or coffee?\"\n\"Hot\" or not; say\n", plain},
		{"p.csv",
			"Kiosk prompts,,\n\nID,Class,Prompt,expect,Max tokens,notes\r\na,x,\"Tea,\r\nor, so, coffee?\",\"tea\n/b+/\",9,mine\r\n,,,\r\nb,,Hi\r\n",
			rich},
		{"p.txt",
			"sep=;\nid;class;prompt;expect;max_tokens\na;x;\"Tea,\nor, so, coffee?\";[\"tea\", \"/b+/\"];9,0\n" +
				"id;class;prompt;expect;max_tokens\nb;;Hi;;\n", rich},
		{"p.tsv", "id\tsystem\tturns\na\tBe brief.\t\"One\nTwo\"\n", talk},
		{"p.json", `[{"id": "a", "model": "m", "conversations": [{"from": "system", "value": "Be brief."}, {"from": "human", "value": "One"},
			{"from": "gpt", "value": "Old"}, {"from": "human", "value": "Two"}, {"from": "gpt", "value": "Old"}]}]`, talk},
		{"p.jsonl",
			`{"custom_id": "a", "method": "POST", "url": "/v1/chat/completions", "body": {"model": "m", "stream": false, "max_completion_tokens": 9,
			"messages": [{"role": "user", "content": "Hi"}], "response_format": {"z": 1, "a": 2}}}`,
			`{"id": "a", "prompt": "Hi", "max_tokens": 9, "fields": {"response_format": {"z": 1, "a": 2}}}`},
	} {
		if diff := cmp.Diff(sent(t, "same.jsonl", c.same), sent(t, c.name, c.text)); diff != "" {
			t.Errorf("%s %q: %s", c.name, c.text, diff)
		}
	}
}

func TestRealFieldsAreNotTakenForMisspeltOnes(t *testing.T) {
	const lines = `{"custom_id": "a", "url": "/v1/embeddings", "body": {"model": "m", "input": "Tea", "encoding_format": "float"}}
		{"prompt": "Hi", "fields": {"format": "json", "reasoning": {"effort": "low"}}}`
	if _, faults := read("p.jsonl", lines); faults != nil {
		t.Error(faults)
	}
	wantFault(t, "p.jsonl", `{"prompt": "Hi", "temperature": 1}`, 1, `goes inside "fields"`)
}

func TestFaultyTables(t *testing.T) {
	wantFault(t, "p.csv", "id,body\n1,Why?\n", 1, `no column is named "prompt"`)
	wantFault(t, "p.txt", "id\tfrage\n1\tWhy?\n", 1, `no column is named "prompt"`)
	wantFault(t, "p.csv", "id,prompt\n1,Tea, or coffee?\n", 2, "put quotes around")
	wantFault(t, "p.csv", "id,prompt\n1,\"One\ntwo\"\n2,\n", 4, "has no prompt")
	wantFault(t, "p.csv", "id,prompt\n1,\"Tea\n2,Hi\n", 2, "never closed")
	wantFault(t, "p.csv", "id,prompt\n1,\"Tea\n2,\"Hi\"\n", 2, "swallows")
	wantFault(t, "p.csv", "prompt,Prompt\na,b\n", 1, "two columns")
	wantFault(t, "p.csv", "prompt,at_s\na,\"1,500\"\n", 2, "decimals or thousands")
	wantFault(t, "p.csv", "prompt\n", 0, "holds no prompt")
	wantFault(t, "p.txt", "My prompts\n{\"prompt\": \"a\"}\n", 1, "must be a JSON object")
	if file, _ := read("p.csv", "prompt,expected\na,b\n"); len(file.Doubts) != 1 ||
		!strings.Contains(file.Doubts[0].Message, `did you mean "expect"`) {
		t.Errorf("a misspelt column gives %v", file.Doubts)
	}
}

func TestFaultyPrompts(t *testing.T) {
	for line, words := range map[string]string{
		`{"promt": "a"}`:                                        `did you mean "prompt"?`,
		`{"id": "b"}`:                                           `needs "prompt" or "messages"`,
		`{"id": "a", "prompt": "b"}`:                            "already used on line 1",
		`{"id": true, "prompt": "b"}`:                           "id must be text",
		`{"prompt": "a", "class": "Default"}`:                   `written "default" above`,
		`{"prompt": " "}`:                                       "not empty",
		`{"prompt": "a", "prompt": "b"}`:                        "written twice",
		`{"prompt": "a",}`:                                      "remove the comma",
		`{"prompt": "a"`:                                        "not closed",
		`{'prompt': 'a'}`:                                       "straight double quotes",
		`{"prompt": "C:\docs"}`:                                 `write a backslash as \\`,
		`When do you open?`:                                     "must be a JSON object",
		`{"prompt": "a", "class": "a.b"}`:                       `such as "a-b"`,
		`{"prompt": "a", "max_tokens": 0}`:                      "whole number from 1",
		`{"prompt": "a", "expect": ["/(/"]}`:                    "not a pattern",
		`{"prompt": "a", "expect": ["/x*/"]}`:                   "matches every answer",
		`{"prompt": "a", "expect": ["/\bx/"]}`:                  "word boundary",
		`{"prompt": "a", "forbid": [""]}`:                       "1 to 1000 bytes",
		`{"messages": [{"role": "usr", "content": "a"}]}`:       `did you mean "user"?`,
		`{"messages": [{"role": "system", "content": "a"}]}`:    "from the user",
		`{"messages": [{"role": "user", "text": "a"}]}`:         "needs a content",
		`{"conversations": [{"from": "humna", "value": "a"}]}`:  `is from "humna"`,
		`{"turns": []}`:                                         "conversation is empty",
		`{"turns": ["a", " "]}`:                                 "turn 2: prompt must be",
		`{"turns": [{"role": "user", "content": "a"}]}`:         `goes under "messages"`,
		`{"turns": ["a"], "prompt": "a"}`:                       "keep one",
		`{"conversations": [{"from": "gpt", "value": "a"}]}`:    "conversation is empty",
		`{"prompt": "a", "images": ["none.png"]}`:               "none.png does not exist",
		`{"prompt": "a", "images": ["file_test.go"]}`:           "is not PNG",
		`{"prompt": "a", "images": ["http://127.0.0.1/a.png"]}`: "is a URL",
		`{"prompt": "a", "fields": {"stream": false}}`:          "timings depend on it",
		`{"prompt": "a", "fields": {"tool": []}}`:               `did you mean "tools"`,
		`{"prompt": "a", "at_s": -1}`:                           "seconds from the group's start",
		`{"prompt": "a", "expect_json": "yes"}`:                 "true or false",
	} {
		wantFault(t, "p.jsonl", `{"id": "a", "prompt": "a"}`+"\n"+line+"\n"+`{"id": "z", "prompt": "a"}`, 2, words)
	}
	wantFault(t, "p.jsonl", "\n\n", 0, "holds no prompt")
}

func TestAnImageIsReadWhenSentAndMustNotChange(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "a.png")
	if err := os.WriteFile(path, []byte("\x89PNG\r\n\x1a\nA"), 0o600); err != nil {
		t.Fatal(err)
	}
	s := sourceOf(t, filepath.Join(dir, "p.jsonl"),
		`{"messages": [{"role": "user", "content": "One"}, {"role": "user", "content": "Two"}], "images": "a.png"}`, manifest.Group{})
	const want = `[{"role":"user","content":"One"},{"role":"user","content":[` +
		`{"type":"image_url","image_url":{"url":"data:image/png;base64,iVBORw0KGgpB"}},{"type":"text","text":"Two"}]}]`
	if got := s.Client().Next(); string(got.Call.Messages) != want {
		t.Errorf("sent %s, %v", got.Call.Messages, got.Err)
	}
	if err := os.WriteFile(path, []byte("\x89PNG\r\n\x1a\nB"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := s.Client().Next().Err; err == nil || !strings.Contains(err.Error(), "has changed") {
		t.Errorf("a changed image gives %v", err)
	}
}

func FuzzPrompts(f *testing.F) {
	f.Add(`{"turns": ["a", {"prompt": "b", "expect": "/a+/"}], "fields": {"x": [1]}}`, false)
	f.Add("[{\n\"messages\": [{\"role\": \"user\", \"content\": [{\"text\": \"a\"}]}], \"forbid\": \"/a+/\"}]", false)
	f.Add(`{"conversations": [{"from": "human", "value": "a"}]} {"custom_id": 1, "body": {"prompt": "a"}}`, false)
	f.Add("id;prompt;turns;at_s;fields\n1;\"a\"\"\n\";;1,5;{}\n", true)
	f.Fuzz(func(t *testing.T, text string, table bool) {
		if strings.Contains(strings.ToLower(text), "image") {
			t.Skip("it would read whatever file it names")
		}
		name := map[bool]string{true: "p.csv", false: "p"}[table]
		file, faults := read(name, text)
		if (file == nil) == (len(faults) == 0) {
			t.Fatalf("%v with %d faults", file, len(faults))
		}
		for _, kind := range Kinds {
			in, group := &Inputs{Prompts: file}, manifest.Group{Kind: kind.Name, AnswerChecks: true}
			if in.Select(group).Len() == 0 {
				continue
			}
			c := NewTraffic(in, 1, false).Source(group).Client()
			for range 8 {
				r := c.Next()
				if r.Err != nil || r.PromptID == "" || r.Bytes == 0 || r.Call.Route == "" && !json.Valid(r.Call.Messages) ||
					encode(r.Call.Sampling) == nil {
					t.Fatalf("%+v", r)
				}
				r.Finish(&trace.Request{Status: trace.StatusSuccess, Answer: text})
			}
		}
	})
}

func TestOneFaultInManyLinesIsOneMessage(t *testing.T) {
	wantFault(t, "p.jsonl", strings.Repeat(`{"body": "a"}`+"\n", 300), 1,
		`columns = { prompt = "body" } (the same fault is in 299 more lines)`)
	wantFault(t, "p.jsonl", strings.Repeat(`{"id": "a", "prompt": "a"}`+"\n"+`{"id": "b", "prompt": "a"}`+"\n", 2), 3, "in 1 more line")
}

func TestOtherNamesGetOneNoteAndANearMissIsRefused(t *testing.T) {
	file, faults := read("p.jsonl", `{"prompt": "a", "turn": 1, "source": "x"}`+"\n"+`{"prompt": "a", "source": "x", "level": 2}`)
	if faults != nil || len(file.Doubts) != 1 || !strings.Contains(file.Doubts[0].Message, `not read: "level", "source", "turn"`) {
		t.Fatalf("got %+v, %v", file, faults)
	}
	for key, meant := range map[string]string{"expected": "expect", "max_token": "max_tokens", "maxTokens": "max_tokens", "classs": "class"} {
		wantFault(t, "p.jsonl", `{"prompt": "a", "`+key+`": "b"}`, 1, `did you mean "`+meant+`"`)
	}
}

func TestOnlyAReadingThatChangesTheWorkEntersTheTest(t *testing.T) {
	const chat = `{"messages": [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]}`
	for text, want := range map[string]int{
		"question\nWhy?\n": 0, "prompt,answer,qid,category\na,b,c,d\n": 0, "prompt,output_length\na,9\n": 1, chat: 1,
	} {
		if file, faults := read("p.csv", text); faults != nil || len(file.Reading) != want {
			t.Errorf("%q: got %+v, %v", text, file, faults)
		}
	}
}
