package inference

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"strings"

	"edgesoak/internal/sys/child"
	"edgesoak/trace"
)

// describeProgram adds to a launched server's identity how it is started: the
// command, with any wrapper such as taskset, and the content of its programs.
func (s *Server) describeProgram(ctx context.Context, engine *trace.Engine) {
	if s.attached() {
		return
	}
	if len(s.spec.Command) > 1 {
		engine.Settings["command"] = strings.Join(child.WithoutPaths(s.spec.Command), " ")
	}
	engine.Settings["binary_sha256"] = s.hashProgram(ctx)
}

// hashProgram is one hash of each program in the command, and of the libraries in
// its folder. A build of llama.cpp keeps nearly all of its code in those libraries.
func (s *Server) hashProgram(ctx context.Context) string {
	sum := sha256.New()
	for _, word := range s.program.Command {
		spec := s.program
		spec.Command = []string{word}
		program, err := spec.LookPath()
		if err != nil {
			continue // it is an argument
		}
		for _, path := range append([]string{program}, librariesBeside(program)...) {
			file, err := s.hashOnce(ctx, path)
			if err != nil {
				return trace.Unknown // a program may run although it cannot be read
			}
			_, _ = io.WriteString(sum, file.SHA256) // a hash never fails
		}
	}
	return hex.EncodeToString(sum.Sum(nil))
}

func librariesBeside(program string) (libraries []string) {
	program, err := filepath.EvalSymlinks(program)
	if err != nil {
		return nil
	}
	entries, _ := os.ReadDir(filepath.Dir(program))
	for _, entry := range entries {
		if name := entry.Name(); entry.Type().IsRegular() && strings.HasPrefix(name, "lib") && strings.Contains(name, ".so") {
			libraries = append(libraries, filepath.Join(filepath.Dir(program), name))
		}
	}
	return libraries
}
