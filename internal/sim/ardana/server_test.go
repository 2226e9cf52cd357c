package ardana

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"edgesoak/internal/run/load"
	"edgesoak/internal/sim/pace"
)

const (
	oneRow    = `{"state": "s", "questions": {"q": {"type": "noul", "instructions": "?"}}}`
	threeRows = `{"state": "s", "questions": {"q": {"type": "score", "instructions": "?", "criteria": ["a", "b", "c"]}}}`
)

// newTestServer loads in a second, and takes 100 ms a row.
func newTestServer(t *testing.T, args ...string) *server {
	t.Helper()
	o, _, err := parse(append([]string{"--sim-load", "1s", "--sim-row", "100ms"}, args...))
	if err != nil {
		t.Fatal(err)
	}
	board, _ := pace.Open("")
	s := newServer(o, board)
	t.Cleanup(s.jobs.Wait)
	return s
}

func (s *server) send(ctx context.Context, route, body string, header ...string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(route, " ")
	request, reply := httptest.NewRequestWithContext(ctx, method, path, strings.NewReader(body)), httptest.NewRecorder()
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	s.ServeHTTP(reply, request)
	return reply
}

// timed sends a decision, and gives up after patience.
func (s *server) timed(body string, patience time.Duration) time.Duration {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	start := time.Now()
	s.send(ctx, "POST /v1/systemone", body)
	return time.Since(start)
}

func wantTime(t *testing.T, what string, got time.Duration, wantMS int64) {
	t.Helper()
	if got.Milliseconds() != wantMS {
		t.Errorf("%s took %v, want %d ms", what, got, wantMS)
	}
}

func TestTheModelLoadsLateAndUnloadsWhenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newTestServer(t, "--keep-alive", "2m")
		wantLoaded := func(list string) {
			t.Helper()
			if health := s.send(t.Context(), "GET /health", "").Body.String(); !strings.Contains(health, `"x_loaded":`+list) {
				t.Errorf("got %s, want %s loaded", health, list)
			}
		}
		wantLoaded("[]")
		wantTime(t, "the first decision", s.timed(oneRow, time.Hour), 1100)
		time.Sleep(119 * time.Second)
		wantTime(t, "an isolated score", s.timed(threeRows, time.Hour), 300)
		time.Sleep(119 * time.Second)
		wantLoaded(`["decider:2b"]`)
		wantTime(t, "another model's score", s.timed(`{"model": "qwen3.5:0.8b",`+threeRows[1:], time.Hour), 1100)
		wantLoaded(`["qwen3.5:0.8b"]`)
		time.Sleep(121 * time.Second)
		wantLoaded("[]")
	})
}

func TestFourClientsOnlyAddWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newTestServer(t)
		s.timed(oneRow, time.Minute)
		start := time.Now()
		var latencies []time.Duration
		var mu sync.Mutex
		load.Closed{Clients: 4, Requests: 40}.Run(t.Context(), func(int) {
			latency := s.timed(oneRow, time.Minute)
			mu.Lock()
			defer mu.Unlock()
			latencies = append(latencies, latency)
		})
		slices.Sort(latencies)
		wantTime(t, "the median decision", latencies[20], 400)
		wantTime(t, "the loop", time.Since(start), 4000)
	})
}

func TestWorkOutlivesItsClientButALoadDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newTestServer(t, "--max-queued-rows", "7")
		s.timed(oneRow, 500*time.Millisecond)
		wantTime(t, "a decision behind an abandoned load", s.timed(oneRow, time.Hour), 500+1100)

		s.timed(threeRows, 10*time.Millisecond)
		s.timed(threeRows, 10*time.Millisecond)
		if reply := s.send(t.Context(), "POST /v1/systemone", threeRows); reply.Code != http.StatusServiceUnavailable ||
			reply.Header().Get("Retry-After") != "1" {
			t.Errorf("the ninth row got %d", reply.Code)
		}
		wantTime(t, "the seventh row", s.timed(oneRow, time.Hour), 700-20)
	})
}

func TestTheThreeShapesOfError(t *testing.T) {
	s := newTestServer(t, "--api-key", "k")
	const post, key = "POST /v1/systemone", "Bearer k"
	for _, c := range []struct {
		route, key, body string
		status           int
		starts           string
	}{
		{post, "", oneRow, 403, `{"detail":{"error_type":"authentication_error"`},
		{post, "Bearer x", oneRow, 401, `{"detail":{"error_type":"authentication_error"`},
		{post, key, `{"model": "decider", "state": 1, "questions": {"q": 1}}`, 404, `{"detail":{"error_type":"not_found_error"`},
		{post, key, `{"state": "` + strings.Repeat("long ", 40_000) + `", "questions": {}}`, 413, `{"detail":{"error_type":"request_too_large"`},
		{post, key, `{"state": 1, "questions": {"q": 1}}`, 422, `{"detail":[{"loc":["body","questions","q"]`},
		{"GET /v1/systemone", key, "", 405, `{"detail":"Method Not Allowed"}`},
		{"GET /v1/other", key, "", 404, `{"detail":"Not Found"}`},
		{"GET /metrics", "", "", 200, "<!doctype html>"},
	} {
		if reply := s.send(t.Context(), c.route, c.body, "Authorization", c.key); reply.Code != c.status ||
			!strings.HasPrefix(reply.Body.String(), c.starts) {
			t.Errorf("got %d %s, want %d %s", reply.Code, reply.Body, c.status, c.starts)
		}
	}
}

func TestDurationsAreOneIntegerAndAUnit(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90": 90 * time.Second, "5ms": 5 * time.Millisecond, "8760h": 8760 * time.Hour, "10m0s": 0, "1.5h": 0, "-1": 0,
	} {
		if got, err := parseDuration(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
}
