package shell

import (
	"os/exec"
	"strings"
	"testing"

	"edgesoak/internal/format/usertext"
)

var awkward = []string{
	"", "plain", "two  spaces", "it's", `"$(echo x)"`, "`echo x`", "a;b&c|d>e", "*", "~", "#", "!!", "{a,b}", "=ls", `\`,
	`{"enable_thinking":false}`,
	"größe", "line\nbreak\n", "tab\t'; echo x; '", "\x1b[2J", "\u202e", "no\u00a0break", "\xff\\",
}

func TestBashReadsEachWordBackAsItWas(t *testing.T) {
	script := `printf '%s\0'`
	for _, text := range awkward {
		script += " " + Word(text)
	}
	out, err := exec.Command("bash", "-c", usertext.SafeLine(script)).Output()
	if want := strings.Join(awkward, "\x00") + "\x00"; err != nil || string(out) != want {
		t.Errorf("%s printed %q: %v", script, out, err)
	}
}

// sh may not know $'...'. It then gets another text, but still one word, and runs nothing.
func TestEachWordStaysOneWordInAnyShell(t *testing.T) {
	for _, text := range awkward {
		if out, err := exec.Command("sh", "-c", "set -- "+Word(text)+"; echo $#").CombinedOutput(); err != nil || string(out) != "1\n" {
			t.Errorf("%s gave %q: %v", Word(text), out, err)
		}
	}
}

func TestAMissingSecretStopsTheCommand(t *testing.T) {
	script := Set("A", "x y") + " " + Pass("KEY", "SHELL_TEST_KEY") + " printenv A KEY"
	if out, err := exec.Command("sh", "-c", script).Output(); err == nil || len(out) > 0 {
		t.Errorf("it ran without the key, and printed %q", out)
	}
	t.Setenv("SHELL_TEST_KEY", "a 'b")
	if out, err := exec.Command("sh", "-c", script).Output(); err != nil || string(out) != "x y\na 'b\n" {
		t.Errorf("it printed %q: %v", out, err)
	}
}
