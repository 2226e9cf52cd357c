package driver

import (
	"context"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"edgesoak/inference/internal/chat"
	"edgesoak/trace"
)

// ReloadNumber names the number that is 1 on the row of a request that waited for its model to be loaded.
const ReloadNumber = "model_reloaded"

// loadWatch holds what is needed to tell a load from a server's ordinary wait.
type loadWatch struct {
	mu           sync.Mutex
	open, begun  int
	shortestWait time.Duration // 0 until there has been one
}

// begin counts a request as open until end is called. It is first if no other was open,
// and end reports whether it stayed the only one.
func (w *loadWatch) begin() (first bool, end func() (alone bool)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.open, w.begun = w.open+1, w.begun+1
	first, number := w.open == 1, w.begun
	return first, func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.open--
		return first && w.begun == number
	}
}

// shortest takes in one more wait, unless that is 0, and returns the shortest so far.
func (w *loadWatch) shortest(wait time.Duration) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	if wait > 0 && (w.shortestWait == 0 || wait < w.shortestWait) {
		w.shortestWait = wait
	}
	return w.shortestWait
}

// askIfSlow asks once whether the model is loaded, if the request that now begins takes unusually long.
// The function that it returns is called with that request's row.
func (w *loadWatch) askIfSlow(ctx context.Context, resident func(context.Context) (loaded, known bool)) func(*trace.Request) {
	const leastWait, timesShortest = 100 * time.Millisecond, 2
	first, end := w.begin()
	var loading atomic.Bool
	timer := time.AfterFunc(max(leastWait, timesShortest*w.shortest(0)), func() {
		if first { // a server keeps a model that has work
			loaded, known := resident(ctx)
			loading.Store(known && !loaded)
		}
	})
	return func(row *trace.Request) {
		timer.Stop()
		if end(); loading.Load() {
			row.SetNumber(ReloadNumber, 1)
		} else if row.Status == trace.StatusSuccess {
			w.shortest(trace.Duration(row.DoneMS - row.SentMS))
		}
	}
}

var ollamaLoadDuration = regexp.MustCompile(`"load_duration": ?(\d+)`)

// readOllama is [chat.ReadOllama] for the request that now begins. Ollama's load_duration is a few tenths of a
// second even for a loaded model, and more when requests share the cores, so only a lone request can show a load.
func (w *loadWatch) readOllama() (read func(chat.Source, *trace.Request) error, finish func(*trace.Request)) {
	const leastLoad, timesShortest = time.Second, 5
	_, end := w.begin()
	var stream streamEnd
	read = func(source chat.Source, row *trace.Request) error {
		followed, _ := source.(chat.Followed)
		stream.Source = source
		return chat.ReadOllama(chat.Followed{Source: &stream, OnAnswer: followed.OnAnswer}, row)
	}
	return read, func(row *trace.Request) {
		var took int64
		if found := ollamaLoadDuration.FindSubmatch(stream.last); found != nil {
			took, _ = strconv.ParseInt(string(found[1]), 10, 64)
		}
		if usual := w.shortest(time.Duration(took)); end() && time.Duration(took) > max(leastLoad, timesShortest*usual) {
			row.SetNumber(ReloadNumber, 1)
		}
	}
}

// streamEnd keeps the last bytes of a stream.
type streamEnd struct {
	chat.Source
	last []byte
}

func (s *streamEnd) Next() ([]byte, float64, error) {
	const kept = 512
	data, arrivedMS, err := s.Source.Next()
	s.last = append(s.last, data[max(0, len(data)-kept):]...)
	s.last = append(s.last[:0], s.last[max(0, len(s.last)-kept):]...)
	return data, arrivedMS, err
}
