package child

import (
	"io"
	"os"
	"reflect"
	"sync"
	"time"
)

// streams connects a child's standard input, output and error.
type streams struct {
	files   [3]*os.File
	theirs  []*os.File // opened for the child, and closed here once it has them
	ours    []*os.File
	copiers []func()
	output  sync.WaitGroup
}

func openStreams(spec Spec) (*streams, error) {
	s := &streams{}
	var err error
	if s.files[0], err = s.input(spec); err == nil {
		s.files[1], err = s.outputTo(spec.Stdout, spec.User)
	}
	if err == nil {
		s.files[2] = s.files[1]
		if spec.Stderr == nil || !reflect.TypeOf(spec.Stderr).Comparable() || spec.Stderr != spec.Stdout {
			s.files[2], err = s.outputTo(spec.Stderr, spec.User)
		}
	}
	if err != nil {
		s.abandon()
		return nil, err
	}
	return s, nil
}

func (s *streams) null() (*os.File, error) {
	file, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err == nil {
		s.theirs = append(s.theirs, file)
	}
	return file, err
}

func (s *streams) input(spec Spec) (*os.File, error) {
	switch from := spec.Stdin.(type) {
	case nil:
		return s.null()
	case *os.File:
		return from, nil
	}
	reader, writer, err := spec.User.Pipe()
	if err != nil {
		return nil, err
	}
	s.theirs, s.ours = append(s.theirs, reader), append(s.ours, writer)
	s.copiers = append(s.copiers, func() {
		go func() {
			_, _ = io.Copy(writer, spec.Stdin) // a child need not read its input
			writer.Close()
		}()
	})
	return reader, nil
}

func (s *streams) outputTo(to io.Writer, user *User) (*os.File, error) {
	switch to := to.(type) {
	case nil:
		return s.null()
	case *os.File:
		return to, nil
	}
	reader, writer, err := user.Pipe()
	if err != nil {
		return nil, err
	}
	s.theirs, s.ours = append(s.theirs, writer), append(s.ours, reader)
	s.copiers = append(s.copiers, func() {
		s.output.Go(func() {
			buffer := make([]byte, 4096)
			for {
				n, err := reader.Read(buffer)
				if n > 0 {
					_, _ = to.Write(buffer[:n]) // a failing log must not block or break the child
				}
				if err != nil {
					return
				}
			}
		})
	})
	return writer, nil
}

func (s *streams) descriptors() []uintptr {
	return []uintptr{s.files[0].Fd(), s.files[1].Fd(), s.files[2].Fd()}
}

// copy starts the copying, once the child has its ends.
func (s *streams) copy() {
	closeAll(s.theirs)
	for _, start := range s.copiers {
		start()
	}
}

// finish lets the last output through. The wait is bounded, because a process
// that is none of ours may have been handed a pipe.
func (s *streams) finish() {
	giveUp := time.AfterFunc(5*time.Second, func() { closeAll(s.ours) })
	s.output.Wait()
	giveUp.Stop()
	closeAll(s.ours)
}

func (s *streams) abandon() {
	closeAll(s.theirs)
	closeAll(s.ours)
}

func closeAll(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}
