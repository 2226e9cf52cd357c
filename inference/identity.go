package inference

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"edgesoak/internal/format/secret"
	"edgesoak/internal/sys/fileio"
	"edgesoak/trace"
)

// Files returns the paths of the model's files. Those of an attached server may
// be known only after [Server.Identify], or not at all.
func (s *Server) Files() []string { return s.driver.Files() }

// Hash reads the model's files and the program, which can take minutes from a memory card.
// [Server.Identify] does so if it has not been done; doing it before Start
// keeps that reading away from the server.
func (s *Server) Hash(ctx context.Context) error {
	if _, err := s.hashFiles(ctx); err != nil {
		return s.explain(err)
	}
	if !s.attached() && s.runtime == nil {
		s.hashProgram(ctx)
	}
	return nil
}

func (s *Server) hashFiles(ctx context.Context) ([]trace.File, error) {
	files := []trace.File{}
	for _, path := range s.Files() {
		file, err := s.hashOnce(ctx, path)
		if err != nil {
			return nil, fmt.Errorf("hash the model: %w", err)
		}
		files = append(files, file)
	}
	return files, nil
}

func (s *Server) hashOnce(ctx context.Context, path string) (trace.File, error) {
	s.hashing.Lock()
	defer s.hashing.Unlock()
	if _, done := s.hashes[path]; !done {
		file, err := fileio.Hash(ctx, path)
		if err != nil {
			return trace.File{}, err
		}
		s.hashes[path] = trace.File(file)
	}
	return s.hashes[path], nil
}

// Identify says what a ready server is, and what it has loaded. A server that
// loads on demand is first made to load the model: see [Server.Restore].
func (s *Server) Identify(ctx context.Context) (trace.Engine, error) {
	engine := trace.Engine{
		Kind: s.spec.Kind, Attached: s.attached(), Settings: map[string]string{}, Files: []trace.File{},
		Build: trace.Unknown, Backend: trace.Unknown, Model: trace.Unknown, Quantization: trace.Unknown,
	}
	if err := s.Load(ctx); err != nil {
		return engine, err
	}
	asking, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	err := s.driver.Identify(asking, &engine)
	for name, value := range s.spec.Options {
		engine.Settings["options."+name] = fmt.Sprint(value)
	}
	for name, value := range s.spec.Env {
		if setting, counts := secret.Setting(name, value); counts {
			engine.Settings["env."+name] = setting
		}
	}
	// "edgesoak sim PROGRAM" is how a simulator is started.
	engine.Simulated = engine.Simulated || slices.Index(s.spec.Command, "sim") > 0
	if keyRefused(err) {
		err = s.keyAdvice(err)
	}
	if err != nil {
		return engine, s.explain(err)
	}
	files, err := s.hashFiles(ctx)
	if err != nil {
		return engine, s.explain(err)
	}
	engine.Files = files
	s.describeProgram(ctx, &engine)
	return engine, nil
}

// DropCaches evicts the model's files from the page cache, so that the next
// Start reads them from storage, and checks that they are gone. It needs no
// root, but no process may have them mapped: stop the server first.
func (s *Server) DropCaches() error {
	files := s.Files()
	if len(files) == 0 {
		return s.explain(errors.New("its model's files are not known, so they cannot be dropped from the page cache"))
	}
	for _, path := range files {
		if err := evict(path); err != nil {
			return s.explain(fmt.Errorf("drop %s from the page cache: %w", path, err))
		}
	}
	return nil
}
