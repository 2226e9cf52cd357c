package inference

import "time"

// AwaitWatch returns when the processes that serve are known.
func (s *Server) AwaitWatch() {
	for s.current().servers.Load() == nil {
		time.Sleep(time.Millisecond)
	}
}
