//go:build unix

package remote

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestAShellCopiesEveryByteOrSaysThatItDidNot(t *testing.T) {
	from := filepath.Join(t.TempDir(), `it's $odd *`)
	for name, text := range map[string]string{
		"empty": "", ".hidden": "\r\n", "derived/a b": "\x00\xff\r\n--\r\n", "derived/deeper/%s": "x", "z": "last",
	} {
		must(t, save(filepath.Join(from, name), strings.NewReader(text)))
	}
	shell := exec.Command("sh", "-s")
	shell.Stdin = strings.NewReader("printf 'Welcome!'\n" + copyScriptFor(from, "EDGE"))
	sent, err := shell.Output()
	must(t, err)

	to := t.TempDir()
	must(t, unpack(bytes.NewReader(sent), "EDGE", to))
	if differences, err := exec.Command("diff", "-r", from, to).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, differences)
	}
	for length := range len(sent) - len("\r\n\r\n") {
		if unpack(bytes.NewReader(sent[:length]), "EDGE", to) == nil {
			t.Fatalf("a copy cut to %d of %d bytes passes", length, len(sent))
		}
	}
}

func FuzzUnpackStaysInItsFolder(f *testing.F) {
	f.Add("--B\r\nName: ./a/\r\n\r\ntext\r\n--B\r\nEnd: yes\r\n\r\n")
	f.Add("--B\r\nName: ../a/\r\n\r\ntext\r\n--B--\r\n")
	f.Fuzz(func(t *testing.T, sent string) {
		outer := t.TempDir()
		_ = unpack(strings.NewReader(sent), "B", filepath.Join(outer, "run"))
		entries, err := os.ReadDir(outer)
		must(t, err)
		for _, entry := range entries {
			if entry.Name() != "run" {
				t.Error("it wrote", entry.Name())
			}
		}
	})
}
