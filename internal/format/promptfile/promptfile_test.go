package promptfile

import (
	"fmt"
	"strings"
	"testing"

	"edgesoak/internal/format/usertext"
)

// readAll words each prompt as its id, its keys and its unread names, or gives the first fault.
func readAll(name, text string, columns map[string]string) string {
	file, fault := Open(&usertext.File{Path: name, Text: text}, Options{Columns: columns, Keys: []string{"sound"}})
	if fault != nil {
		return fault.Message
	}
	var lines []string
	for p, err := range file.Prompts() {
		if err != nil {
			return fmt.Sprintf("line %d: %v", p.Line, err)
		}
		delete(p.Keys, "id")
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %s %s", p.ID, encode(p.Keys), strings.Join(p.Unread, " "))))
	}
	return strings.Join(lines, "\n")
}

func TestPublishedShapesComeUnderOurKeys(t *testing.T) {
	const ask, reply = `{"role":"user","content":"Salt?"}`, `{"role":"assistant","content":"Yes."}`
	for _, c := range []struct{ name, text, want string }{
		{"p.jsonl", `{"question_id": 81, "category": "home care", "turns": ["A", "B"], "reference": ["1", "2"], "source": "x"}`,
			`81 {"class":"home-care","reference":["1","2"],"turns":["A","B"]} source`},
		{"p.json", `[{"instruction": "Sort.", "input": "b a", "output": "a b", "text": "all of it"}, {"instruction": "Hum.", "input": ""}]`,
			`1 {"prompt":"Sort.\n\nb a","reference":"a b"} text` + "\n" + `2 {"prompt":"Hum."}`},
		{"p.csv", "Instruction,Context,Response\nSort.,b a,a b\nHum.,,\n",
			`1 {"prompt":"Sort.\n\nb a","reference":"a b"}` + "\n" + `2 {"prompt":"Hum."}`},
		{"p.jsonl", `{"prompt": "A", "input": "B", "context": "C", "question": "D", "_mine": 1}`,
			`1 {"input":"B","prompt":"A"} context question`},
		{"p.jsonl", `{"query": "A", "response": "B"}`, `1 {"prompt":"A","reference":"B"}`},
		{"p.jsonl", `{"text": "A", "output_length": 7}`, `1 {"max_tokens":7,"prompt":"A"}`},
		{"p.jsonl", `{"session_id": "s", "turns": [{"text": "A", "output_length": 3}]} {"session_id": "s", "text": "B"}`,
			`s {"turns":[{"max_tokens":3,"prompt":"A"}]}` + "\n" + `s#2 {"prompt":"B"}`},
		{"p.jsonl", `{"messages": [` + ask + `,` + reply + `]}`, `1 {"messages":[` + ask + `],"reference":"Yes."}`},
		{"p.jsonl", `{"messages": [` + ask + `,` + reply + `], "prefill": true}`, `1 {"messages":[` + ask + `,` + reply + `]}`},
		{"p.jsonl", `{"custom_id": "a", "body": {"messages": [` + ask + `,` + reply + `]}}`, `a {"messages":[` + ask + `],"reference":"Yes."}`},
		{"p.jsonl", `{"prompt": "Salt?", "messages": [` + ask + `]}`, `1 {"messages":[` + ask + `]}`},
		{"p.json", `{"question": [[` + ask + `]], "function": [{"name": "f", "parameters": {"type": "dict", "z": {"type": "float"}, "a": 1}}]}`,
			`1 {"fields":{"tools":[{"function":{"name":"f","parameters":{"type":"object","z":{"type":"number"},"a":1}},"type":"function"}]},` +
				`"messages":[` + ask + `]}`},
		{"p.jsonl", `{"image": "a.png", "conversations": [{"from": "human", "value": "<image>\nWhat is it?"}]}`,
			`1 {"turns":[{"images":"a.png","prompt":"What is it?"}]}`},
		{"p.csv", "Sound,speaker\na.wav,Ann\n", `1 {"sound":"a.wav"} speaker`},
		{"p.txt", "Rules: name three.\n- Why is that?\ntext\n",
			`1 {"prompt":"Rules: name three."}` + "\n" + `2 {"prompt":"- Why is that?"}` + "\n" + `3 {"prompt":"text"}`},
	} {
		if got := readAll(c.name, c.text, nil); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.text, got, c.want)
		}
	}
}

func TestOnlyPromptsAreSentAndNoneIsLost(t *testing.T) {
	const onlyA = `1 {"prompt":"A"}`
	for _, c := range []struct{ name, text, want string }{
		{"p.md", "| id | prompt |\n|---|:--|\n| 1 | A |\n", onlyA},
		{"p.csv", "_note,prompt\n---,A\n", onlyA},
		{"p.csv", "prompt,function,conversation\nA,sales,c1\n", onlyA},
		{"p.txt", "question,_note\nA,b\n", onlyA},
		{"p.csv", "prompt,id\nA,1\n---\n", "line 3: this line is a divider"},
		{"p.txt", "[\n \"A\",\n \"B\"\n]\n", "line 2: each line must be a JSON object"},
		{"p.txt", "Play music\nMessage, then call\nStop it\n", `no column is named "prompt"`},
		{"p.txt", "Text, please\nCall home, please\nStop\n", `no column is named "prompt"`},
	} {
		if got := readAll(c.name, c.text, nil); !strings.HasPrefix(got, c.want) || c.want == onlyA && got != onlyA {
			t.Errorf("%s:\n got %s\nwant %s", c.text, got, c.want)
		}
	}
}

func TestCategoriesStayApartAsClasses(t *testing.T) {
	long := strings.Repeat("a", 70)
	seen := map[string]string{}
	for _, category := range []string{"", "C", "C++", "C#", "caf", "café", "数学", "历史", long, long + "b"} {
		name := className(category)
		if other, taken := seen[name]; taken || !usertext.ValidName(name) {
			t.Errorf("%q becomes %q, which is no name or is that of %q", category, name, other)
		}
		seen[name] = category
	}
}

func TestColumnsNameAnyOthers(t *testing.T) {
	const want = `1 {"class":"tea","prompt":"Why?"} question`
	for name, text := range map[string]string{
		"p.jsonl": `{"body": "Why?", "Topic": "tea", "question": "Not this", "prompt": "Nor this"}`,
		"p.csv":   "Body;topic;question\nWhy?;tea;Not this\n",
	} {
		if got := readAll(name, text, map[string]string{"prompt": "body", "class": "topic"}); got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestWhatIsNoListOfPromptsIsRefused(t *testing.T) {
	for _, c := range []struct{ name, text, says string }{
		{"p.yaml", "- Why?\n", "is YAML"},
		{"p.txt", "tests:\n  - ask: Why?\n", "is YAML"},
		{"p", "[[case]]\nask = 'Why?'\n", "is TOML"},
		{"p.txt", "<?xml version=\"1.0\"?>\n<a/>\n", "is XML"},
		{"p.txt", "Be brief.\nWhy?\n-----\nHow?\n", "line 3: this line is a divider"},
		{"p.txt", "```text\nWhy?\n```\n", "line 1: this line is a divider or a Markdown fence"},
		{"p.jsonl", `{"timestamp": 0, "input_length": 9, "output_length": 2}`, "lengths of prompts and no text"},
		{"p.csv", "TIMESTAMP,ContextTokens,GeneratedTokens\n0,9,2\n", "lengths of prompts and no text"},
	} {
		if got := readAll(c.name, c.text, nil); !strings.Contains(got, c.says) {
			t.Errorf("%q: got %s", c.text, got)
		}
	}
}
