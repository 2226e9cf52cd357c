package live

import (
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"
)

// What any number of clients can take from the board together.
const (
	maxConnections = 16
	maxHeaderBytes = 8 << 10
	// The least time between two connections, or two answers.
	turn = 10 * time.Millisecond
)

// server answers GET /metrics.
type server struct {
	http    http.Server
	monitor *Monitor
	answers pacer
	pages   sync.Pool

	mu sync.Mutex
	// open holds the connections, the one that was answered longest ago first.
	open     []net.Conn
	scraped  time.Time     // when the latest answer was put together
	interval time.Duration // between the latest two
}

func serve(listener net.Listener, monitor *Monitor) *server {
	s := &server{monitor: monitor}
	s.pages.New = func() any { return new([]byte) }
	s.http = http.Server{
		Handler: s, ConnState: s.track, MaxHeaderBytes: maxHeaderBytes, ErrorLog: log.New(io.Discard, "", 0),
		ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute,
		DisableGeneralOptionsHandler: true,
	}
	go s.http.Serve(&pacedListener{Listener: listener}) //nolint:errcheck // it ends only when it is closed
	return s
}

// track closes the stalest connection when there are too many. Refusing the
// newest would let idle clients lock Prometheus out.
func (s *server) track(conn net.Conn, state http.ConnState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := slices.Index(s.open, conn)
	if at >= 0 && state != http.StateActive {
		s.open = slices.Delete(s.open, at, at+1)
	}
	if state == http.StateNew || state == http.StateIdle && at >= 0 {
		s.open = append(s.open, conn)
	}
	if len(s.open) > maxConnections {
		s.open[0].Close()
		s.open = slices.Delete(s.open, 0, 1)
	}
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.answers.wait()
	switch {
	case r.URL.Path != "/metrics":
		refuse(w, http.StatusNotFound)
		return
	case r.Method != http.MethodGet && r.Method != http.MethodHead || r.ContentLength != 0:
		refuse(w, http.StatusMethodNotAllowed)
		return
	}
	text, began := s.pages.Get().(*[]byte), time.Now()
	defer s.pages.Put(text)
	*text = s.monitor.appendText((*text)[:0])
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	w.Header().Set("Content-Length", strconv.Itoa(len(*text)))
	_, err := w.Write(*text)
	if errors.Join(err, http.NewResponseController(w).Flush()) != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.scraped.IsZero() {
		s.interval = began.Sub(s.scraped)
	}
	s.scraped = began
}

func refuse(w http.ResponseWriter, status int) {
	w.Header().Set("Connection", "close")
	http.Error(w, "edgesoak answers only GET /metrics", status)
}

// latest tells when the metrics were last fetched, and how long after the time before.
func (s *server) latest() (scraped time.Time, interval time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.scraped, s.interval
}

// pacer lets one caller through each turn. One that comes later than that does not wait.
type pacer struct {
	mu   sync.Mutex
	last time.Time
}

func (p *pacer) wait() {
	p.mu.Lock()
	defer p.mu.Unlock()
	time.Sleep(turn - min(turn, time.Since(p.last)))
	p.last = time.Now()
}

// pacedListener leaves a flood of connections waiting in the kernel.
type pacedListener struct {
	net.Listener
	accepts pacer
}

func (l *pacedListener) Accept() (net.Conn, error) {
	l.accepts.wait()
	return l.Listener.Accept()
}
