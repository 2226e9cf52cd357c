package child

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// AfterDeath has a command run if edgesoak dies before cancel is called. It is for what
// a signal cannot end, such as a container. Until then a shell sleeps on a pipe.
func AfterDeath(spec Spec) (cancel func(), err error) {
	const script = `trap '' HUP INT QUIT TERM; read -r line || exec "$@"`
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	shell := exec.Command("/bin/sh", append([]string{"-c", script, "after-death"}, spec.Command...)...)
	shell.Stdin, shell.Dir, shell.Env = reader, spec.Dir, spec.environment()
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: spec.User.credential()}
	if err := shell.Start(); err != nil {
		writer.Close()
		return nil, fmt.Errorf("start a shell to clear up after a kill: %w", err)
	}
	return func() {
		fmt.Fprintln(writer)
		writer.Close()
		_ = shell.Wait() // someone may have killed it
	}, nil
}

// credential is nil if the child runs as edgesoak itself.
func (u *User) credential() *syscall.Credential {
	if !u.IsOther() {
		return nil
	}
	credential := &syscall.Credential{Uid: uint32(u.UID), Gid: uint32(u.GID)}
	for _, group := range u.Groups {
		credential.Groups = append(credential.Groups, uint32(group))
	}
	return credential
}
