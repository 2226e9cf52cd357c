package gguf

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"edgesoak/internal/sim/tinymodel"
)

func TestCheck(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tiny.gguf")
	if err := tinymodel.Write(path); err != nil {
		t.Fatal(err)
	}
	whole, _ := os.ReadFile(path)
	newType := encode(uint32(3), uint64(1), uint64(0), "t", uint32(1), uint64(1<<30), uint32(999), uint64(0), [32]byte{})
	for name, c := range map[string]struct {
		content []byte
		want    string
	}{
		"whole":             {whole, ""},
		"a newer version":   {encode(uint32(4)), ""},
		"a newer type":      {newType, ""},
		"a byte short":      {whole[:len(whole)-1], "is cut short"},
		"half":              {whole[:len(whole)/2], "is cut short"},
		"cut in a tensor":   {newType[:40], "header is cut short"},
		"a file of prompts": {[]byte(`{"id":"a"}`), "not a GGUF file"},
	} {
		if err := os.WriteFile(path, c.content, 0o600); err != nil {
			t.Fatal(err)
		}
		if err := Check(path); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func FuzzLeastSize(f *testing.F) {
	f.Add(encode(uint32(3), uint64(1), uint64(1), "general.alignment", uint32(4), uint32(0), "t", uint32(1), uint64(32), uint32(8), uint64(0)))
	f.Fuzz(func(_ *testing.T, data []byte) { _, _ = newDecoder(bytes.NewReader(data)).leastSize() })
}
