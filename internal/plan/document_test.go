package plan

import (
	"errors"
	"fmt"
	"testing"

	"github.com/pelletier/go-toml/v2"
)

func plainValue(n *node) any {
	switch value := n.value.(type) {
	case map[string]*node:
		fields := map[string]any{}
		for key, field := range value {
			fields[key] = plainValue(field)
		}
		return fields
	case []*node:
		items := []any{}
		for _, item := range value {
			items = append(items, plainValue(item))
		}
		return items
	}
	return n.value
}

func FuzzTreeIsThatOfTheLibrary(f *testing.F) {
	for _, seed := range []string{
		"a = 0x1F\nb.c = [1_000, 2.5e3, 'x', {d.e = true}, []]\n[t.u]\nv = 1979-05-27\n" +
			"[t]\nw = \"\"\"\n\\u00e9\"\"\"\n[[g]]\n[g.h]\n[[g]]\nh = 07:32:00\n",
		"a = 1\na = 2", "[a]\n[a]", "[a]\n[[a]]", "[[a]]\n[a]", "a = []\n[[a]]", "a = {}\n[a.b]", "a = {b = 1}\na.c = 2", "a.b = 1\n[a]",
		"a.b = 1\n[a.c]", "[a.b]\n[a]\nb.c = 1", "a = {b = 1, b = 2}", "a = 01", "a = 99999999999999999999", "a = 2025-13-01", "a = ",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want := map[string]any{}
		wantErr := toml.Unmarshal([]byte(text), &want)
		root, _, err := buildTree(text, place{})
		if errors.Is(err, errTooDeep) {
			return
		}
		if (err == nil) != (wantErr == nil) {
			t.Fatalf("got %v, and the library %v", err, wantErr)
		}
		if err == nil && fmt.Sprint(plainValue(root)) != fmt.Sprint(want) {
			t.Errorf("got %v, want %v", plainValue(root), want)
		}
	})
}

func TestASyntaxFaultHasItsLine(t *testing.T) {
	for text, line := range map[string]int{
		"a = 1\n\nb = x\nc = 1\n": 3, "a = 1\nb = \"x\nc = 1\n": 2, "a = 1\n[t\n": 2, "a = 1\n\na = 2\n": 3, "a = 1\nb =": 2,
	} {
		if _, at, err := buildTree(text, place{}); err == nil || at.line != line {
			t.Errorf("%q: got line %d and %v, want line %d", text, at.line, err, line)
		}
	}
}

func TestARateMayNameItsTime(t *testing.T) {
	for text, want := range map[string]float64{
		"30/h": 30.0 / 3600, "2 / min": 2.0 / 60, "1/90s": 1.0 / 90, "48/day": 48.0 / 86400, "30": 0, "30/": 0, "1/d": 0,
	} {
		l := &loader{}
		if got, _ := (&table{l: l}).rateAt("rate", &node{value: text}, 0.0001, 10); got != want || (want == 0) != (len(l.faults) == 1) {
			t.Errorf("%q: got %v and %v, want %v", text, got, l.faults, want)
		}
	}
}
