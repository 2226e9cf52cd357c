//go:build ssh && rack

package ssh

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/sim/boardtest"
)

const zone = "sys/class/thermal/thermal_zone0/"

// cable carries connections to a board's port, unless it is unplugged.
type cable struct {
	port int

	mu        sync.Mutex
	unplugged bool
	open      []net.Conn
}

func newCable(t *testing.T, to int) *cable {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	c := &cable{port: listener.Addr().(*net.TCPAddr).Port}
	t.Cleanup(func() { listener.Close(); c.unplug(true) })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			c.carry(near, to)
		}
	}()
	return c
}

func (c *cable) carry(near net.Conn, to int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unplugged {
		near.Close()
		return
	}
	far, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", to))
	if err != nil {
		near.Close()
		return
	}
	c.open = append(c.open, near, far)
	for from, to := range map[net.Conn]net.Conn{near: far, far: near} {
		go func() { _, _ = io.Copy(to, from); to.Close() }()
	}
}

func (c *cable) unplug(unplugged bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unplugged = unplugged
	for _, conn := range c.open {
		conn.Close()
	}
}

// dropWhileWaitedFor unplugs a cable for some seconds, once Ansible waits on the board with that sysroot.
// Only then does the board cool enough for its group to start, so its run outlasts the outage.
func dropWhileWaitedFor(t *testing.T, link *cable, sysroot string) {
	waitedFor := func() bool {
		commands, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		for _, path := range commands {
			if text, _ := os.ReadFile(path); strings.Contains(string(text), sysroot+"\x00status\x00--watch") {
				return true
			}
		}
		return false
	}
	for t.Context().Err() == nil && !waitedFor() {
		time.Sleep(100 * time.Millisecond)
	}
	link.unplug(true)
	time.Sleep(4 * time.Second)
	link.unplug(false)
	if err := os.WriteFile(filepath.Join(sysroot, zone, "temp"), []byte("49000\n"), 0o644); err != nil && t.Context().Err() == nil {
		t.Error(err)
	}
}

func TestRackNamesTheHotUnitAndTheMissingOne(t *testing.T) {
	laptop, binary := t.TempDir(), builtBinary(t)
	rig.Furnish(t, laptop, binary, 3*time.Second, time.Second)
	plan, err := os.ReadFile(filepath.Join(laptop, "plan.toml"))
	rig.Must(t, err)
	boardtest.Write(t, laptop, "plan.toml",
		strings.Replace(string(plan), "[[group]]", "[[group]]\ncooldown = { to_c = 90, timeout = '10m' }", 1)+
			"[[criterion]]\ngroup = 'E'\nmetric = 'temperature_c.max'\nmax = 80\n")
	boardtest.Write(t, laptop, "sites/hot.toml", "[environment]\nshelf = 'top'\n")
	rig.Must(t, os.Mkdir(filepath.Join(laptop, "dist"), 0o755))
	for _, platform := range []string{"amd64", "arm64"} {
		rig.Must(t, os.Symlink(binary, filepath.Join(laptop, "dist", "edgesoak-linux-"+platform)))
	}

	hosts := map[string]any{}
	for name, celsius := range map[string]string{"cool": "48000", "hot": "88000", "flaky": "99000"} {
		b, sysroot := startBoard(t, openSSH), t.TempDir()
		boardtest.Write(t, sysroot, zone+"type", "cpu-thermal\n")
		boardtest.Write(t, sysroot, zone+"temp", celsius+"\n")
		link := newCable(t, b.port)
		host := map[string]any{
			"ansible_port": link.port, "ansible_ssh_common_args": "-F " + b.config,
			"edgesoak_dir": filepath.Join(b.dir, "it's a $folder"), "edgesoak_sysroot": sysroot,
		}
		if hosts[name] = host; name == "flaky" {
			go dropWhileWaitedFor(t, link, sysroot)
		}
	}
	dead := newCable(t, 0)
	dead.unplug(true)
	hosts["dead"] = map[string]any{"ansible_port": dead.port, "edgesoak_first_contact_s": 1}
	python, err := exec.LookPath("python")
	rig.Must(t, err)
	inventory, err := json.Marshal(map[string]any{"all": map[string]any{"hosts": hosts, "vars": map[string]any{
		"ansible_host": "127.0.0.1", "ansible_python_interpreter": python, "ansible_pipelining": true,
		"edgesoak_local": binary, "edgesoak_batch": "first", "edgesoak_first_contact_s": 60,
		"edgesoak_files": []string{"prompts.jsonl", "server", "tiny.gguf"},
	}}})
	rig.Must(t, err)
	boardtest.Write(t, laptop, "inventory.json", string(inventory))

	playbook, err := filepath.Abs("../../../docs/examples/rack/rack.yml")
	rig.Must(t, err)
	env := []string{"ANSIBLE_HOME=" + t.TempDir(), "ANSIBLE_REMOTE_TMP=" + t.TempDir(), "ANSIBLE_NOCOLOR=1", "LC_ALL=C.UTF-8"}
	played := rig.Run(t, laptop, env, "ansible-playbook", "-i", "inventory.json", playbook).Want(2, "exit code 1;")
	t.Log(played.Stdout)
	if _, after, _ := strings.Cut(played.Stdout, "Count a lost connection"); !strings.Contains(after, "ok: [flaky]") {
		t.Error("no connection was lost")
	}

	results := filepath.Join(laptop, "results", "first")
	var batch struct {
		Verdict string
		Units   []struct {
			Host, Verdict string
			RunID         string `json:"run_id"`
		}
	}
	rig.Run(t, results, nil, "cat", "batch.json").Decode(&batch)
	verdicts := map[string]string{}
	for _, unit := range batch.Units {
		if verdicts[unit.Host] += unit.Verdict + " "; unit.RunID == "" {
			continue
		}
		rig.Run(t, results, nil, binary, "verify", filepath.Join(unit.Host, unit.RunID)).Want(0, "whole")
		if _, err := os.Stat(filepath.Join(results, unit.Host, unit.RunID, "site.toml")); (err == nil) != (unit.Host == "hot") {
			t.Errorf("the site file of %s: %v", unit.Host, err)
		}
	}
	want := map[string]string{"cool": "accepted ", "hot": "rejected ", "flaky": "accepted ", "dead": "missing "}
	if diff := cmp.Diff(want, verdicts); diff != "" || batch.Verdict != "rejected" {
		t.Errorf("the batch is %s\n%s", batch.Verdict, diff)
	}
	rig.Run(t, results, nil, "grep", "-x", "1", "exit-code").Want(0)
}
