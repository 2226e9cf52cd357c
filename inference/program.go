package inference

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/sys/child"
	"edgesoak/trace"
)

// describeProgram adds to a launched server's identity how it is started: the
// command, with any wrapper such as taskset, and the content of its programs.
func (s *Server) describeProgram(ctx context.Context, engine *trace.Engine) {
	if s.attached() {
		_, _ = s.Processes(ctx) // the supervisor says why they cannot be found
	}
	if s.describeContainer(engine); s.attached() {
		return
	}
	if s.spec.WholeCommand {
		engine.Settings["command"] = strings.Join(child.WithoutPaths(slices.Concat(s.spec.Command, s.spec.Args)), " ")
	} else if len(s.spec.Command) > 1 {
		engine.Settings["command"] = strings.Join(child.WithoutPaths(s.spec.Command), " ")
	}
	if s.runtime == nil { // otherwise the image is the program
		engine.Settings["binary_sha256"] = s.hashProgram(ctx)
	}
}

// describeContainer names the image by its id, since a tag moves.
func (s *Server) describeContainer(engine *trace.Engine) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.found.Container; c.ID != "" {
		engine.Settings["image_id"], engine.Settings["container_memory_limit"] = c.Image, "none"
		if c.MemoryLimit > 0 {
			engine.Settings["container_memory_limit"] = strconv.FormatInt(c.MemoryLimit, 10)
		}
	}
}

// hashProgram is one hash of each program in the command, and of the libraries in
// its folder. A build of llama.cpp keeps nearly all of its code in those libraries.
func (s *Server) hashProgram(ctx context.Context) string {
	sum := sha256.New()
	for _, word := range s.program.Command {
		spec := s.program
		spec.Command = []string{word}
		program, err := spec.LookPath()
		if s.spec.WholeCommand && err != nil && slices.Contains([]string{".py", ".sh"}, filepath.Ext(word)) {
			program, err = s.findScript(word)
		}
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

// findScript finds the file that an interpreter is given.
func (s *Server) findScript(path string) (string, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(s.spec.Dir, path)
	}
	_, err := os.Stat(path)
	return path, err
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
