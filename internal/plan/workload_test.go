package plan

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"edgesoak/internal/format/usertext"
)

func prompts(text string) ([]Prompt, Faults) {
	var l loader
	return l.parsePrompts(&usertext.File{Path: "p", Text: text}), l.faults
}

func TestPromptsReadAlikeHoweverTheyAreLaidOut(t *testing.T) {
	const messages = `[{"role":"system","content":"Be brief."},{"role":"user","content":"One"},{"role":"assistant","content":null},` +
		`{"role":"user","content":[{"type":"text","text":"Twö"}]}]`
	const first, second = `{"id": 7, "class": "short", "prompt": "Hi <b>", "max_tokens": 9}`, `{"messages": ` + messages + `, "_note": 1}`
	want := []Prompt{
		{ID: "7", Class: "short", Messages: json.RawMessage(`[{"role":"user","content":"Hi <b>"}]`), Text: "Hi <b>", Bytes: 6, MaxTokens: 9},
		{ID: "2", Class: "default", Messages: json.RawMessage(messages), Text: "Twö", Bytes: 16},
	}
	for name, text := range map[string]string{
		"lines":    first + "\n" + second + "\n",
		"blanks":   "\n# mine\n" + first + "  \n\n\ufeff" + second,
		"array":    "[\n  " + first + ",\n  " + second + "\n]\n",
		"indented": strings.ReplaceAll(first+"\n"+second, ", ", ",\n  "),
		"exported": `{"ID": "7", "Class": "short", "Prompt": "Hi <b>", "messages": null, "max_tokens": 9.0}` + "\n" + second,
	} {
		got, faults := prompts(text)
		if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(Prompt{})); diff != "" {
			t.Errorf("%s: %v\n%s", name, faults, diff)
		}
	}
}

func TestFaultyPrompts(t *testing.T) {
	for line, words := range map[string]string{
		`{"promt": "a"}`:                                     `did you mean "prompt"?`,
		`{"id": "b"}`:                                        `needs "prompt" or "messages"`,
		`{"id": "a", "prompt": "b"}`:                         "already used on line 1",
		`{"id": true, "prompt": "b"}`:                        "id must be text",
		`{"prompt": "a", "class": "Default"}`:                `written "default" above`,
		`{"prompt": " "}`:                                    "not empty",
		`{"prompt": "a", "prompt": "b"}`:                     "written twice",
		`{"prompt": "a",}`:                                   "remove the comma",
		`{"prompt": "a"`:                                     "not closed",
		`{'prompt': 'a'}`:                                    "straight double quotes",
		`{"prompt": "C:\docs"}`:                              `write a backslash as \\`,
		`When do you open?`:                                  "must be a JSON object",
		`{"prompt": "a", "class": "a.b"}`:                    `such as "a-b"`,
		`{"prompt": "a", "max_tokens": 0}`:                   "whole number from 1",
		`{"prompt": "a", "expect": ["/(/"]}`:                 "not a pattern",
		`{"prompt": "a", "expect": ["/x*/"]}`:                "matches every answer",
		`{"prompt": "a", "expect": ["/\bx/"]}`:               "word boundary",
		`{"prompt": "a", "forbid": [""]}`:                    "1 to 1000 bytes",
		`{"messages": [{"role": "usr", "content": "a"}]}`:    `did you mean "user"?`,
		`{"messages": [{"role": "system", "content": "a"}]}`: "from the user",
		`{"messages": [{"role": "user", "text": "a"}]}`:      "needs a content",
	} {
		_, faults := prompts(`{"id": "a", "prompt": "a"}` + "\n" + line + "\n" + `{"id": "z", "prompt": "a"}`)
		wantOnly(t, faults, "p:2", words)
	}
	_, faults := prompts("\n\n")
	wantOnly(t, faults, "p", "holds no prompt")
}

func TestAnswerChecks(t *testing.T) {
	set, faults := prompts(`{"prompt": "a", "expect": ["Switch off", "/wait (5|five) min/", "don't"], "forbid": "/by-?pass/i"}`)
	if faults != nil {
		t.Fatal(faults)
	}
	for answer, want := range map[string][]string{
		"**SWITCH**\n off. WAIT five minutes. Don’t touch.": nil,
		"Switch on, don't wait 5 minutes":                   {"missing: Switch off"},
		"Switch off; don't wait. Bypass it.":                {"missing: /wait (5|five) min/", "forbidden: /by-?pass/i"},
	} {
		if diff := cmp.Diff(want, set[0].Check(answer)); diff != "" {
			t.Errorf("%q: %s", answer, diff)
		}
	}
}

func TestTheStarterSet(t *testing.T) {
	set, faults := prompts(string(StarterPrompts()))
	counts, openings := map[string]int{}, map[string]bool{}
	for i, prompt := range set {
		counts[prompt.Class]++
		openings[prompt.Text] = true
		if i > 0 && prompt.Text[:12] == set[i-1].Text[:12] {
			t.Errorf("%s opens as the prompt before it does", prompt.ID)
		}
		// The manual that a question comes with must hold what its answer is expected to.
		if manual, _, found := strings.Cut(prompt.Text, "\n\nAnswer from"); found && prompt.Check(manual) != nil {
			t.Errorf("%s: %v", prompt.ID, prompt.Check(manual))
		}
	}
	if diff := cmp.Diff(map[string]int{"short": 40, "troubleshooting": 28, "long": 14}, counts); diff != "" || len(openings) != len(set) {
		t.Errorf("%v\n%s", faults, diff)
	}
	own := set[0]
	if own.Text = "Mine now"; !usesStarter(set) || usesStarter([]Prompt{own}) {
		t.Error("starter prompts are not told from rewritten ones")
	}
}

func TestDecisionsKeepTheirBytes(t *testing.T) {
	crlf := strings.ReplaceAll(aDecision, ", ", ",\r\n") + "\r\n"
	folder(t, map[string]string{
		"plan.toml":     strings.Replace(base, `"refund.json"`, `"manifest.json", "a/a b.json", "A-b.json"`, 1),
		"manifest.json": crlf, "a/a b.json": "\ufeff" + aDecision, "A-b.json": aDecision,
	})
	p, err := Load("plan.toml", Options{})
	if err != nil {
		t.Fatal(err)
	}
	for _, diff := range []string{
		cmp.Diff(crlf, string(p.Decisions[0].Body)),
		cmp.Diff(aDecision, string(p.Decisions[1].Body)), // a server refuses a byte order mark
		cmp.Diff("\ufeff"+aDecision, string(p.Files["decision-a-b.json"])),
		cmp.Diff([]string{"decision-A-b-2.json", "decision-a-b.json", "decision-manifest.json", "plan.toml", "prompts.jsonl"}, slices.Sorted(maps.Keys(p.Files))),
	} {
		if diff != "" {
			t.Error(diff)
		}
	}
}

func TestFaultyDecisions(t *testing.T) {
	for body, want := range map[string][2]string{
		`{"state": 1}`:                  {"refund.json:1", "questions: this field is required"},
		`{"state": 1, "questions": {}}`: {"refund.json:1", "asks no question"},
		"{\"state\": \"q\",\n\"questions\": {\n\"q\": {\"instructions\": \"?\", \"criteria\": [\"a\"]}}}": {"refund.json:3", "2 to 255"},
		`{"model": "decider:4b", ` + aDecision[1:]:                                                        {"refund.json", `names the model "decider:4b"`},
	} {
		wantOnly(t, faultsOf(t, map[string]string{"plan.toml": base + "engine = 'decider'", "refund.json": body}, Options{}), want[0], want[1])
	}
}

func FuzzPrompts(f *testing.F) {
	f.Add(twoPrompts)
	f.Add("[{\n\"messages\": [{\"role\": \"user\", \"content\": [{\"text\": \"a\"}]}], \"forbid\": \"/a+/\"}]")
	f.Fuzz(func(t *testing.T, text string) {
		set, faults := prompts(text)
		if (len(set) == 0) == (len(faults) == 0) {
			t.Fatalf("%d prompts and %d faults", len(set), len(faults))
		}
		for _, prompt := range set {
			if prompt.Check(text); !json.Valid(prompt.Messages) || prompt.ID == "" || prompt.Bytes == 0 {
				t.Fatalf("%+v", prompt)
			}
		}
	})
}
