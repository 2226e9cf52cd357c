//go:build ssh

package ssh

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"edgesoak/internal/e2e/rig"
)

func TestSystemdTakesTheUnit(t *testing.T) {
	t.Parallel()
	binary, root, dir := builtBinary(t), t.TempDir(), filepath.Join(t.TempDir(), `100% "odd" $HOME`)
	rig.Must(t, os.Mkdir(dir, 0o755))
	rig.Furnish(t, dir, binary, time.Minute, time.Second)
	run := func(argv ...string) rig.Outcome { return rig.Run(t, dir, nil, argv...) }

	printed := run(binary, "service", "plan.toml", "--sysroot", root).Want(0).Stdout
	unit := run(binary, "service", "plan.toml", "--sysroot", root, "--install").Want(0).LastLine()
	run("cat", unit).Want(0, printed)
	// A setting that systemd cannot read is only a warning, which names the unit.
	if said := run("systemd-analyze", "verify", unit).Want(0); strings.Contains(said.Stdout+said.Stderr, "edgesoak.service") {
		t.Errorf("systemd-analyze says: %s%s", said.Stdout, said.Stderr)
	}
	run("systemctl", "--root", root, "is-enabled", "edgesoak").Want(0, "enabled")

	// What the unit does after any end, aimed at the test's root, must disarm it.
	_, first, _ := strings.Cut(printed, "\nExecStopPost=-")
	first, _, _ = strings.Cut(first, "\n")
	run(append(strings.Fields(first), "--root", root)...).Want(0)
	run("systemctl", "--root", root, "is-enabled", "edgesoak").Want(1, "disabled")

	run(binary, "service", "--sysroot", root, "--uninstall").Want(0)
	run("test", "-e", unit).Want(1)
	rig.Must(t, os.MkdirAll(filepath.Dir(unit), 0o755))
	rig.Must(t, os.WriteFile(unit, []byte("[Unit]\n"), 0o644))
	run(binary, "service", "plan.toml", "--sysroot", root, "--install").Want(4, "not written by edgesoak")
	run(binary, "service", "absent.toml").Want(2, "absent.toml")
}
