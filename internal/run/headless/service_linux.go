package headless

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"edgesoak/internal/sys/fileio"
)

// UnitName is the name under which the unit must be installed: it disables itself by it.
const UnitName = "edgesoak.service"

// SecretsFile may hold NAME=value lines for the service, such as the variable of an api_key_env or a password_env.
const SecretsFile = "/etc/edgesoak.env"

const unitTitle = "# Written by 'edgesoak service'."

// Service describes a run at the next boot. Its paths are absolute.
type Service struct {
	Binary string
	// Args start the run, and Tidy puts the board right after it, however it ended.
	Args, Tidy []string
	// Dir is the working folder.
	Dir string
	// Needs are files and folders whose file systems must be mounted first.
	Needs []string
	// Env holds NAME=value pairs.
	Env []string
	// Network makes the run wait for the network, as a smart plug needs.
	Network bool
}

// Unit returns the systemd unit. It fails for text that a unit cannot hold.
func (s Service) Unit() (string, error) {
	for _, text := range slices.Concat([]string{s.Binary, s.Dir}, s.Args, s.Tidy, s.Needs, s.Env) {
		if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
			return "", fmt.Errorf("a unit cannot hold %q: rename it without control characters", text)
		}
	}
	if strings.ContainsAny(s.Binary, `"'\$`) {
		return "", fmt.Errorf("systemd does not run a program with a quote, backslash or $ in its path: move %s", s.Binary)
	}
	if strings.TrimRight(s.Dir, ` \`) != s.Dir {
		return "", fmt.Errorf("a unit cannot name a folder that ends in a space or backslash: rename %q", s.Dir)
	}
	// Only command lines expand variables.
	command := func(args []string) string {
		return strings.ReplaceAll(quoteWords(append([]string{s.Binary}, args...)), "$", "$$")
	}
	// Versions of systemd differ in how they read a backslash here, and local disks are mounted by then anyway.
	needs := slices.DeleteFunc(slices.Clone(s.Needs), func(path string) bool { return strings.ContainsAny(path, `"\`) })
	return fmt.Sprintf(unitTitle+` Install it as /etc/systemd/system/%[1]s.
# Each 'systemctl enable edgesoak' gives one run, at the next boot.
# If the board goes down during it, the boot after that does 'edgesoak resume'.

[Unit]
Description=edgesoak acceptance run
# The board's power mode and the product's own services come first.
After=multi-user.target%[9]s
RequiresMountsFor=%[2]s

[Service]
Type=notify
# Each start is counted on disk before the load. It resumes at most %[7]d times, so that a brown-out cannot cause a loop.
ExecStart=%[3]s
# Only a reset keeps these from running.
ExecStopPost=-/bin/systemctl --no-reload disable %[1]s
ExecStopPost=-/bin/sync
ExecStopPost=-%[8]s
WorkingDirectory=%[4]s
Environment=%[5]s
EnvironmentFile=-%[6]s
Restart=no
# Rejected and inconclusive are results, not faults of the service.
SuccessExitStatus=1 3
# The plan bounds the loading of the model.
TimeoutStartSec=infinity
# edgesoak stops its servers itself, then seals the folder.
KillMode=mixed
TimeoutStopSec=5min
WatchdogSec=10min
# A server that is killed for memory is a finding, and the run goes on.
OOMPolicy=continue
LimitMEMLOCK=infinity

[Install]
WantedBy=multi-user.target
`, UnitName, quoteWords(needs), command(s.Args), strings.ReplaceAll(s.Dir, "%", "%%"), quoteWords(s.Env),
		SecretsFile, MaxResumes, command(s.Tidy), onlyIf(s.Network, " network-online.target\nWants=network-online.target")), nil
}

func quoteWords(words []string) string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%")
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = escape.Replace(word); word == "" || strings.ContainsAny(word, ` "'\;`) {
			quoted[i] = `"` + quoted[i] + `"`
		}
	}
	return strings.Join(quoted, " ")
}

// CheckSecret fails unless [SecretsFile] gives the variable a value.
func CheckSecret(sysroot, variable string) error {
	text, err := os.ReadFile(filepath.Join(realRoot(sysroot), SecretsFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return withSudoAdvice(fmt.Errorf("look for %s: %w", variable, err))
	}
	for line := range strings.Lines(string(text)) {
		if name, value, _ := strings.Cut(line, "="); strings.TrimSpace(name) == variable && strings.TrimSpace(value) != "" {
			return nil
		}
	}
	return fmt.Errorf("api_key_env or password_env names %s, which the service reads from %s; add the line %[1]s=KEY there",
		variable, SecretsFile)
}

// UnitPath returns where the unit goes on the system whose root is sysroot.
func UnitPath(sysroot string) string {
	return filepath.Join(realRoot(sysroot), "etc/systemd/system", UnitName)
}

func realRoot(sysroot string) string {
	if sysroot == "" {
		return "/"
	}
	return realPath(sysroot)
}

// Install writes the unit and arms it for the next boot.
func Install(sysroot, unit string) error {
	path := UnitPath(sysroot)
	if _, err := installed(path); err != nil {
		return err
	}
	if _, err := exec.LookPath("systemctl"); err != nil {
		return errors.New("this system has no systemctl: start the run with 'edgesoak run --detach'")
	}
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil {
		err = fileio.Write(path, []byte(unit))
	}
	if err != nil {
		return withSudoAdvice(err)
	}
	_ = os.Remove(filepath.Join(realRoot(sysroot), startsFile)) // an old arming may still be counting
	if err := systemctl(sysroot, "enable"); err != nil {
		return err
	}
	// The next thing to happen to this board may be that its plug is pulled.
	fileio.SyncDir(filepath.Join(filepath.Dir(path), "multi-user.target.wants"))
	fileio.SyncDir(filepath.Dir(path))
	return nil
}

// Uninstall removes the unit, and reports whether there was one. A run in progress goes on.
func Uninstall(sysroot string) (bool, error) {
	path := UnitPath(sysroot)
	if there, err := installed(path); !there || err != nil {
		return false, err
	}
	if err := systemctl(sysroot, "disable"); err != nil {
		return false, err
	}
	_ = os.Remove(filepath.Join(realRoot(sysroot), startsFile)) // there is none before the first start
	return true, withSudoAdvice(os.Remove(path))
}

// installed fails for a unit that someone else wrote.
func installed(path string) (bool, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err == nil && !strings.HasPrefix(string(text), unitTitle) {
		err = fmt.Errorf("%s was not written by edgesoak: move it away first", path)
	}
	return err == nil, withSudoAdvice(err)
}

func withSudoAdvice(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w; run this with sudo", err)
	}
	return err
}

func systemctl(sysroot, verb string) error {
	args := []string{verb, UnitName}
	if root := realRoot(sysroot); root != "/" {
		args = append(args, "--root="+root)
	}
	if output, err := exec.Command("systemctl", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("systemctl %s: %w: %s", verb, err, strings.TrimSpace(string(output)))
	}
	return nil
}
