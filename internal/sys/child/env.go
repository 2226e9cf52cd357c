package child

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

func (s Spec) environment() []string {
	// systemd's variables speak to edgesoak alone.
	drop := append([]string{"NOTIFY_SOCKET=", "WATCHDOG_PID=", "WATCHDOG_USEC="}, s.DropEnv...)
	if s.User.IsOther() {
		drop = append(drop, "SUDO_", "XDG_", "MAIL=")
	}
	variables := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return slices.ContainsFunc(drop, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
	})
	if u := s.User; u != nil {
		variables = withVariables(variables, "HOME="+u.Home, "PATH="+u.Path, "USER="+u.Name, "LOGNAME="+u.Name)
	}
	if dir, err := filepath.Abs(s.Dir); err == nil && s.Dir != "" {
		variables = withVariables(variables, "PWD="+dir)
	}
	return withVariables(variables, s.Env...)
}

// withVariables sets NAME=value pairs, in place of any of the same name.
func withVariables(variables []string, pairs ...string) []string {
	for _, pair := range pairs {
		name, _, _ := strings.Cut(pair, "=")
		variables = slices.DeleteFunc(variables, func(old string) bool { return strings.HasPrefix(old, name+"=") })
		variables = append(variables, pair)
	}
	return variables
}

// LookPath returns the absolute path of the program that Start would run.
func (s Spec) LookPath() (string, error) {
	if len(s.Command) == 0 || s.Command[0] == "" {
		return "", errNoCommand
	}
	name := s.Command[0]
	if strings.Contains(name, "/") {
		program := s.inDir(name)
		return program, executable(program)
	}
	var path string
	for _, variable := range s.environment() {
		if value, ok := strings.CutPrefix(variable, "PATH="); ok {
			path = value
		}
	}
	path = cmp.Or(path, defaultPath)
	for _, folder := range filepath.SplitList(path) {
		if program := s.inDir(filepath.Join(folder, name)); executable(program) == nil {
			return program, nil
		}
	}
	if info, err := os.Stat(s.inDir(name)); err == nil && !info.IsDir() {
		return "", fmt.Errorf("%s is not on the PATH; for the file %s, write ./%s", name, s.inDir(name), name)
	}
	return "", fmt.Errorf("%s is not on the PATH (%s): install it, or give its full path", name, path)
}

func (s Spec) inDir(path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(s.Dir, path)
	}
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}

func executable(program string) error {
	info, err := os.Stat(program)
	switch {
	case err != nil:
		return fmt.Errorf("find the program: %w", err)
	case info.IsDir():
		return fmt.Errorf("%s is a folder, not a program", program)
	case info.Mode()&0o111 == 0:
		return fmt.Errorf("%s is not executable: run chmod +x on it", program)
	}
	return nil
}
