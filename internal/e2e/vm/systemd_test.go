//go:build vm

package vm

import (
	"flag"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/record/cutnote"
	"edgesoak/internal/sim/boardtest"
)

var systemd = flag.String("systemd", "", "the `folder` with Debian's systemd")

// The script runs beside the boot, and powers off if it fails.
const scriptUnit = `[Unit]
Wants=systemd-journald.service
After=systemd-journald.service

[Service]
PassEnvironment=SCRIPT
WorkingDirectory=/work
ExecStart=/bin/busybox sh -c 'sh -e $$SCRIPT 2>&1 | cat; journalctl -b -n 40 --no-pager; sync; poweroff -f'
StandardOutput=tty
TTYPath=/dev/console
`

// systemdDisk is a disk that Debian's systemd boots from.
func systemdDisk(t *testing.T, threads string, scripts map[string]string) disk {
	t.Helper()
	if *systemd == "" {
		t.Fatal("run this test with make test-boot")
	}
	root := filepath.Join(t.TempDir(), "root")
	rig.Run(t, ".", nil, "cp", "-a", *systemd, root).Want(0)
	rig.Run(t, root, nil, "cp", filepath.Join(*programs, "edgesoak"), "usr/bin/").Want(0)
	// An emulated boot is slow, so it starts only the journal, the bus and logind.
	rig.Run(t, filepath.Join(root, "lib/systemd"), nil, "sh",
		"-ec", `rm -r system-generators system/sysinit.target.wants system/timers.target.wants system/local-fs.target.wants
		find system/multi-user.target.wants -type l ! -name dbus.service ! -name systemd-logind.service -delete`).Want(0)
	for name, text := range map[string]string{
		"etc/passwd":                        "root:x:0:0::/root:/bin/sh\nmessagebus:x:100:100::/:/bin/false\nann:x:1000:1000::/work:/bin/sh\n",
		"etc/group":                         "root:x:0:\nmessagebus:x:100:\nann:x:1000:\n",
		"etc/machine-id":                    "0123456789abcdef0123456789abcdef\n",
		"etc/pam.d/other":                   "auth required pam_permit.so\naccount required pam_permit.so\nsession required pam_systemd.so\n",
		"etc/systemd/system/script.service": scriptUnit,
	} {
		boardtest.Write(t, root, name, text)
	}
	links := map[string]string{"etc/systemd/system/multi-user.target.wants/script.service": "../script.service"}
	for _, applet := range strings.Fields("sh cat chmod find grep head ls mkdir pidof poweroff sed sleep sync true wc xargs") {
		links["bin/"+applet] = "busybox"
	}
	links["etc/systemd/system/user@.service"] = os.DevNull
	for name, target := range links {
		rig.Must(t, os.MkdirAll(filepath.Join(root, filepath.Dir(name)), 0o755))
		rig.Must(t, os.Symlink(target, filepath.Join(root, name)))
	}
	return newDisk(t, root, threads, scripts)
}

// The unit is the board's own, and its search is of the simulated one. Both
// must see one arming, so the simulated board's folder of units is a link.
const (
	install = `edgesoak service plan.toml --sysroot board >/etc/systemd/system/edgesoak.service
		busybox ln -s /etc/systemd board/etc/systemd; systemctl enable edgesoak; sync
		systemctl start --no-block edgesoak
		`
	awaitEnd = `systemctl is-system-running --wait || true
		while systemctl show -p ActiveState edgesoak | grep -qv '=inactive\|=failed'; do sleep 1; done
		journalctl -b -u edgesoak -o cat | head -n 20
		[ "$(systemctl show -p Result edgesoak)" = Result=success ]
		[ "$(systemctl is-enabled edgesoak)" = disabled ]`
)

func TestBootResumesASearch(t *testing.T) {
	d := systemdDisk(t, "[1, 2]", map[string]string{
		"start":  install + "await_load 2",
		"resume": awaitEnd + "\nedgesoak status --sysroot board | grep verdict; sync",
	})
	d.boot("systemd", "start", "cut the power")
	d.boot("systemd", "resume", "script done")
	wantFinishedSearch(t, d.work())
}

func TestBootGivesUpAfterThreeResumes(t *testing.T) {
	const starts = 4
	scripts := map[string]string{"last": awaitEnd + "\nsync"}
	for n := 1; n <= starts; n++ {
		scripts[strconv.Itoa(n)] = "await_load " + strconv.Itoa(n)
	}
	scripts["1"] = install + scripts["1"]
	d := systemdDisk(t, "[1, 2, 3, 4, 5, 6]", scripts)
	for n := 1; n <= starts; n++ {
		d.boot("systemd", strconv.Itoa(n), "cut the power")
	}
	d.boot("systemd", "last", "script done")
	work := d.work()
	runs, _ := filepath.Glob(filepath.Join(work, "runs/*/*/events.jsonl.zst"))
	if notes, _ := filepath.Glob(filepath.Join(work, "runs/*/*", cutnote.File)); len(runs) != starts || len(notes) != starts {
		t.Errorf("%d runs and %d notes, want %d of each", len(runs), len(notes), starts)
	}
}

// KillUserProcesses stays off: a drop-in names the users. A plain process of the login shows that logind does kill.
func TestBootedLogindSparesADetachedRun(t *testing.T) {
	d := systemdDisk(t, "[1, 2]", map[string]string{"logout": `
		mkdir -p /etc/systemd/logind.conf.d; chmod 777 .
		printf '[Login]\nKillOnlyUsers=root ann\nKillExcludeUsers=nobody\n' >/etc/systemd/logind.conf.d/kill.conf
		systemctl is-system-running --wait || true; systemctl restart systemd-logind
		sed '/^board/d; s/requests = 3/duration = "1h"/' plan.toml >long.toml
		login() { systemd-run -q --wait --pipe --same-dir -p PAMName=other -p User=$1 sh -c "$2"; }
		login ann 'edgesoak run long.toml --detach --out /nowhere' 2>&1 | grep 'warning.*KillOnlyUsers.*enable-linger'
		login root 'busybox setsid busybox sleep 9999 >/dev/null 2>&1 & edgesoak run long.toml --detach'
		while loginctl list-sessions --no-legend | grep -q .; do sleep 1; done
		if busybox ps | grep 'sleep 999[9]'; then exit 1; fi
		edgesoak status --json | grep '"running":true'
		edgesoak stop`})
	d.boot("systemd", "logout", "script done")
}
