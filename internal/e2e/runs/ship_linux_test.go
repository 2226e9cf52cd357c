package runs

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"edgesoak/internal/e2e/rig"
)

// The server's script notes how it was started. Once the file "pasted" is there, it does no more than that.
func TestTheCommandToShipStartsTheServerAsItWasTested(t *testing.T) {
	b := newBench(t)
	b.write("server", `#!/bin/sh
[ "$1" = --help ] || printf '%s\n' "$PWD" "$LLAMA_API_KEY" "$LICENCE" "$OMP_NUM_THREADS" "$@" > started
[ -e pasted ] || exec '`+binary+`' sim llama-server "$@"
`)
	const alias = `it's $(touch hurt) ;  *`
	b.write("plan.toml", strings.Replace(base("--alias", alias, "--cache-ram", "0"), "[workload]", `api_key_env = "KIOSK_KEY"
env = { LICENCE = "SECRET-licence-1234", OMP_NUM_THREADS = "2" }
[workload]`, 1)+"[[group]]\nname = 'B'\nclasses = ['short']\nrequests = 2\n")
	outcome := rig.Run(b, b.dir, append(b.env(), "KIOSK_KEY=SECRET-key-5678"), binary, "run", "plan.toml").Want(0)
	r := b.read(outcome.LastLine(), outcome.Stdout)
	b.wantNoSecret(outcome.Stdout)
	started := func() string {
		text, err := os.ReadFile(filepath.Join(b.dir, "started"))
		rig.Must(b, err)
		rig.Must(b, os.Remove(filepath.Join(b.dir, "started")))
		return string(text)
	}
	tested := started()
	r.want(strings.Contains(tested, alias) && !strings.Contains(tested, "--fit"), "the server was started with\n%s", tested)

	b.write("pasted", "")
	_, onScreen, _ := strings.Cut(b.edgesoak("report", r.dir).Want(0).Stdout, "The command that was tested\n")
	onScreen, _, _ = strings.Cut(onScreen, "  Change only the port.")
	for _, command := range []string{onScreen, r.CommandsToShip["main"]} {
		rig.Run(b, t.TempDir(), []string{"KIOSK_KEY=SECRET-key-5678", "LICENCE=SECRET-licence-1234"}, "sh", "-c", command).Want(0)
		pasted := started()
		r.want(pasted == tested, "%s\nstarted the server with\n%s\nand the test with\n%s", command, pasted, tested)
	}
}
