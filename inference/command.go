package inference

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"edgesoak/inference/internal/driver"
	"edgesoak/internal/sys/child"
	"edgesoak/internal/sys/container"
)

// CheckCommand refuses a whole command, with its args, that would spoil a test.
func CheckCommand(words []string) error {
	_, _, err := container.Prepare(words, "")
	return err
}

// prepareContainer fits a "docker run" for a test, and notes its runtime.
func (s *Server) prepareContainer(words []string) (prepared []string, err error) {
	s.label = rand.Text()
	prepared, s.runtime, err = container.Prepare(words, s.label)
	return prepared, err
}

// launchCommand returns how to start the server on its port.
func (s *Server) launchCommand(ctx context.Context) (child.Spec, error) {
	if !s.spec.WholeCommand {
		args, env, err := s.driver.(driver.Launcher).Launch(ctx, s.port)
		return s.command(args, env), err
	}
	if restarter, ok := s.driver.(driver.Restarter); ok {
		restarter.Restart()
	}
	spec := s.program
	spec.Command, spec.Env = s.fill(spec.Command), s.fill(spec.Env)
	return spec, nil
}

// fill puts the port and the model in their places.
func (s *Server) fill(words []string) []string {
	places := strings.NewReplacer("{port}", strconv.Itoa(s.port), "{model}", s.spec.Model)
	filled := slices.Clone(words)
	for i, word := range filled {
		filled[i] = places.Replace(word)
	}
	return filled
}

// checkStop finds the program of the stop command now: at the end it would be too late to say so.
func (s *Server) checkStop() error {
	if len(s.spec.Stop) == 0 {
		return nil
	}
	stop := s.program
	stop.Command = s.spec.Stop
	if _, err := stop.LookPath(); err != nil {
		return fmt.Errorf("stop: %w", err)
	}
	return nil
}

// commandAdvice says what to do about the usual faults of a command that ended before its server was ready.
func (s *Server) commandAdvice(life *life) string {
	lines, _ := life.output.last()
	logged := strings.ToLower(strings.Join(lines, "\n"))
	switch exit := life.process.Exit(); {
	case strings.Contains(logged, "no such image") || strings.Contains(logged, "image not known"):
		return "; edgesoak never pulls, so fetch the image first"
	case strings.Contains(logged, "permission denied") && strings.Contains(logged, "docker.sock"):
		return `; add the user to the group docker, or run with sudo and set user = "root" in the plan`
	case s.leftForeground(life) && hasListener(s.port):
		return fmt.Sprintf("%s; a process still listens on port %d, so end that yourself", foregroundAdvice, s.port)
	case s.leftForeground(life):
		return foregroundAdvice
	case s.spec.WholeCommand && exit.Asked && !s.connected:
		return fmt.Sprintf("; nothing listened on port %d, so also check that the command passes the port on to the server", s.port)
	}
	return ""
}

const foregroundAdvice = "; the command must stay in the foreground for as long as the server runs"

// leftForeground reports whether a command that has ended did so as a script does that starts a daemon.
func (s *Server) leftForeground(life *life) bool {
	exit := life.process.Exit()
	return s.spec.WholeCommand && exit.Success() && !exit.Asked
}
