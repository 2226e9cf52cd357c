package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPowerVerb(t *testing.T) {
	dir := t.TempDir()
	log := filepath.Join(dir, "wall.csv")
	if err := os.WriteFile(log, []byte("time_s,power_w\n0,10\n1,10\n2,30\n4,50\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		flags []string
		code  int
		says  string
	}{
		{nil, exitOK, "Energy       110 J"},
		{[]string{"--json", "--from", "0.5", "--to", "3"}, exitOK, `"energy_j": 60,`},
		{[]string{"--json", "--averages"}, exitOK, `"energy_j": 140,`},
		{[]string{"--json", "--point", "wall"}, exitOK, `"point": "wall"`},
		{[]string{"--to", "40"}, exitOK, "not given below a coverage of 95 %; the log runs only from 0"},
		{[]string{"--max-gap", "1500 ms"}, exitOK, "raise --max-gap"},
		{[]string{"--point", "mains"}, exitUsage, "--point"},
		{[]string{"--run", dir}, exitUsage, "manifest.json"},
	} {
		var out strings.Builder
		command := powerVerb(nil)
		command.SetArgs(append([]string{log}, c.flags...))
		command.SetOut(&out)
		command.SetErr(io.Discard)
		err, code := command.Execute(), exitOK
		if exit, ok := errors.AsType[*exitError](err); ok {
			code = exit.code
			out.WriteString(exit.Error())
		}
		if code != c.code || !strings.Contains(out.String(), c.says) {
			t.Errorf("%v: exit %d with %q, want %d with %q", c.flags, code, out.String(), c.code, c.says)
		}
	}
}
