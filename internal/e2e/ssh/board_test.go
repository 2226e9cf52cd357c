//go:build ssh

package ssh

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"testing"
	"time"

	"edgesoak/internal/e2e/rig"
)

// board is this machine, reached through an sshd of the test's own under the
// name "board", and a laptop's folder to work from.
type board struct {
	t      *testing.T
	binary string
	dir    string // where the plan is, on the board
	laptop string
	config string // for ssh and scp
	port   int
}

func builtBinary(t *testing.T) string {
	t.Helper()
	binary, err := exec.LookPath(os.Getenv("EDGESOAK_BINARY"))
	if err != nil {
		t.Fatalf("%v: run make test-ssh", err)
	}
	return binary
}

func newBoard(t *testing.T) board {
	t.Helper()
	t.Parallel()
	return startBoard(t, openSSH)
}

// An sshServer gives the command of a server that takes the keys in a folder, and logs to stderr.
type sshServer func(t *testing.T, keys string, port int) *exec.Cmd

func openSSH(t *testing.T, keys string, port int) *exec.Cmd {
	config := filepath.Join(keys, "sshd_config")
	rig.Must(t, os.WriteFile(config,
		fmt.Appendf(nil, "ListenAddress 127.0.0.1:%d\nHostKey %[2]s/host\nAuthorizedKeysFile %[2]s/user.pub\nPidFile none\nLogLevel ERROR\n"+
			"StrictModes no\nUsePAM no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\nPermitUserRC no\n"+
			"Subsystem sftp internal-sftp\nSetEnv EDGESOAK_RUNTIME_DIR=%[2]s\n", port, keys), 0o600))
	return exec.Command("/usr/sbin/sshd", "-D", "-e", "-f", config)
}

func startBoard(t *testing.T, server sshServer) board {
	t.Helper()
	keys := t.TempDir()
	b := board{t: t, binary: builtBinary(t), dir: t.TempDir(), laptop: t.TempDir(), config: filepath.Join(keys, "config")}
	for _, name := range []string{"host", "user"} {
		rig.Run(t, keys, nil, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", name).Want(0)
	}
	hostKey, err := os.ReadFile(filepath.Join(keys, "host.pub"))
	rig.Must(t, err)
	me, err := user.Current()
	rig.Must(t, err)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	b.port = free.Addr().(*net.TCPAddr).Port
	for name, text := range map[string]string{
		"known_hosts": "board " + string(hostKey),
		"config": fmt.Sprintf("Host *\nHostName 127.0.0.1\nPort %d\nUser %s\nHostKeyAlias board\nBatchMode yes\nIdentityAgent none\n"+
			"IdentitiesOnly yes\nIdentityFile %[3]s/user\nUserKnownHostsFile %[3]s/known_hosts\n", b.port, me.Username, keys),
	} {
		rig.Must(t, os.WriteFile(filepath.Join(keys, name), []byte(text), 0o600))
	}

	log := filepath.Join(keys, "log")
	output, err := os.Create(log)
	rig.Must(t, err)
	defer output.Close()
	sshd := server(t, keys, b.port)
	sshd.Stderr = output
	free.Close()
	rig.Must(t, sshd.Start())
	ended := make(chan error, 1)
	go func() { ended <- sshd.Wait() }()
	t.Cleanup(func() {
		rig.Run(t, b.dir, []string{"EDGESOAK_RUNTIME_DIR=" + keys}, b.binary, "stop")
		_ = sshd.Process.Kill() // it may have ended
		if text, _ := os.ReadFile(log); t.Failed() {
			t.Logf("sshd said:\n%s", text)
		}
	})
	rig.Await(t, "sshd listens", func() bool {
		if len(ended) > 0 {
			t.Fatal("sshd ended:", <-ended)
		}
		conn, err := net.DialTimeout("tcp", free.Addr().String(), time.Second)
		return err == nil && conn.Close() == nil
	})
	return b
}

// remote returns a command line that runs edgesoak on the board.
func (b board) remote(args string) string {
	return fmt.Sprintf("cd '%s' && '%s' %s", b.dir, b.binary, args)
}

func (b board) ssh(args string) rig.Outcome {
	b.t.Helper()
	return rig.Run(b.t, b.laptop, nil, "ssh", "-F", b.config, "board", b.remote(args))
}

// local runs edgesoak on the laptop.
func (b board) local(args ...string) rig.Outcome {
	b.t.Helper()
	return rig.Run(b.t, b.laptop, nil, append([]string{b.binary}, args...)...)
}

func (b board) fetch(dir string) rig.Outcome {
	b.t.Helper()
	return b.local("fetch", "-F", b.config, "board:"+dir)
}
