package wire

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"edgesoak/trace"
)

// serve answers each connection's first request by calling respond, then hangs up.
func serve(t *testing.T, respond func(net.Conn, *http.Request)) *Client {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				if request, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
					body, _ := io.ReadAll(request.Body)
					request.Body = io.NopCloser(bytes.NewReader(body))
					respond(conn, request)
				}
			}()
		}
	}()
	return clientOf(t, "http://"+listener.Addr().String())
}

func clientOf(t *testing.T, address string) *Client {
	t.Helper()
	client, err := New("secret", trace.NewClock())
	if err == nil {
		err = client.SetURL(address)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.CloseIdle)
	return client
}

func readBody(reply *Reply, row *trace.Request) error {
	body, _, err := reply.ReadAll(100)
	row.Answer = string(body)
	return err
}

const (
	ok      = "HTTP/1.1 200 OK\r\n"
	chunked = ok + "Transfer-Encoding: chunked\r\n\r\n"
)

var replies = []struct {
	name, reply string
	code        trace.ErrorCode
	text        string // the body, or part of the error
}{
	{"chunks", chunked + "5\r\nhello\r\nA;x=y\r\n, and more\r\n0\r\nTrailer: 1\r\n\r\n", "", "hello, and more"},
	{"a length", ok + "Content-Length: 5\r\n\r\nhello", "", "hello"},
	{"until the end", "HTTP/1.0 200 OK\n\nhello", "", "hello"},
	{"an interim reply", "HTTP/1.1 103 Early Hints\r\n\r\n" + ok + "Content-Length: 2\r\n\r\nhi", "", "hi"},
	{"a cut chunk", chunked + "5\r\nhel", trace.ErrorTruncated, "3 bytes into"},
	{"no last chunk", chunked + "5\r\nhello\r\n", trace.ErrorTruncated, "5 bytes into"},
	{"short of its length", ok + "Content-Length: 9\r\n\r\nhello", trace.ErrorTruncated, "5 bytes into"},
	{"broken chunks", chunked + "hello\r\n", trace.ErrorInvalidBody, "chunking is broken"},
	{"a chunk with no end", chunked + "ffffffffffffffffff\r\n", trace.ErrorInvalidBody, "chunking is broken"},
	{"too long", ok + "\r\n" + strings.Repeat("x", 101), trace.ErrorInvalidBody, "over 100 bytes"},
	{"another protocol", "SSH-2.0-OpenSSH\r\nmore\r\n", trace.ErrorInvalidBody, "not HTTP"},
	{"endless headers", ok + strings.Repeat("A: b\r\n", 11000), trace.ErrorInvalidBody, "headers are over"},
	{"nothing", "", trace.ErrorTransport, "without a reply"},
	{"cut headers", ok + "Content-", trace.ErrorTransport, "inside the reply's headers"},
	{"llama.cpp's error", "HTTP/1.1 400 Bad\r\n\r\n" + `{"error":{"code":400,"message":"too\nlong","n_ctx":256}}`,
		trace.ErrorHTTP, "HTTP 400: too long"},
	{"Ardana's error", "HTTP/1.1 503 Busy\r\n\r\n" + `{"detail":{"error_type":"overloaded_error","message":"full"}}`,
		trace.ErrorHTTP, "HTTP 503: full"},
	{"a bare status", "HTTP/1.1 429 Slow\r\n\r\n", trace.ErrorHTTP, "HTTP 429: Too Many Requests"},
	{"a redirect", "HTTP/1.1 307 Moved\r\nLocation: /elsewhere\r\n\r\n", trace.ErrorHTTP, "redirected to /elsewhere"},
}

func TestRepliesAreTakenOnceAndClassified(t *testing.T) {
	for _, c := range replies {
		t.Run(c.name, func(t *testing.T) {
			var requests atomic.Int32
			client := serve(t, func(conn net.Conn, _ *http.Request) {
				requests.Add(1)
				_, _ = io.WriteString(conn, c.reply)
			})
			row := client.Attempt(t.Context(), Request{Path: "/", ID: "r1"}, readBody)
			if row.ErrorCode != c.code || (row.Status == trace.StatusSuccess) != (c.code == "") ||
				(row.HTTPStatus != 0) != (c.code == trace.ErrorHTTP) ||
				c.code == "" && row.Answer != c.text || c.code != "" && !strings.Contains(row.Error, c.text) {
				t.Errorf("%+v, want %q and %q", row, c.code, c.text)
			}
			if row.ID != "r1" || row.DoneMS < row.SentMS || requests.Load() != 1 {
				t.Errorf("%+v after %d requests", row, requests.Load())
			}
		})
	}
}

// replay reads a reply without a socket.
func replay(source io.Reader) (body []byte, err error) {
	c := &conn{socket: &socket{}, limited: io.LimitedReader{R: source}}
	c.reader = bufio.NewReaderSize(&c.limited, readBufferSize)
	reply, err := c.roundTrip(nil)
	if err == nil {
		body, _, err = reply.ReadAll(1 << 20)
	}
	return body, err
}

// FuzzReply checks that splitting changes nothing, and that a body which net/http takes is read alike.
func FuzzReply(f *testing.F) {
	for _, c := range replies {
		if len(c.reply) < 1000 {
			f.Add(c.reply)
		}
	}
	f.Fuzz(func(t *testing.T, reply string) {
		whole, err := replay(strings.NewReader(reply))
		split, splitErr := replay(iotest.OneByteReader(strings.NewReader(reply)))
		if !bytes.Equal(whole, split) || (err == nil) != (splitErr == nil) {
			t.Errorf("whole: %q, %v; split: %q, %v", whole, err, split, splitErr)
		}
		if len(Complaint(whole)) > 2*maxMessage {
			t.Errorf("a long complaint about %q", whole)
		}
		response, theirErr := http.ReadResponse(bufio.NewReader(strings.NewReader(reply)), nil)
		if theirErr != nil {
			return
		}
		defer response.Body.Close()
		if theirs, theirErr := io.ReadAll(response.Body); theirErr == nil && response.StatusCode == http.StatusOK &&
			len(reply) < maxHeaderSize && (err != nil || !bytes.Equal(theirs, whole)) {
			t.Errorf("got %q, %v; net/http gets %q", whole, err, theirs)
		}
	})
}

func TestWhatIsSent(t *testing.T) {
	got := make(chan *http.Request, 1)
	client := serve(t, func(_ net.Conn, request *http.Request) { got <- request })
	if err := client.SetURL(client.URL() + "/front/v1/"); err != nil {
		t.Fatal(err)
	}
	client.Attempt(t.Context(), Request{Path: "/v1/systemone", Body: []byte(`{"b":1, "a":2}`), ID: "r1"}, readBody)
	request := <-got
	body, _ := io.ReadAll(request.Body)
	if request.Method != http.MethodPost || request.URL.Path != "/front/v1/systemone" || string(body) != `{"b":1, "a":2}` || !request.Close ||
		request.Header.Get("X-Request-Id") != "r1" || request.Header.Get("Authorization") != "Bearer secret" {
		t.Errorf("%+v with %s", request, body)
	}
}

func TestBadAddressesAndKeys(t *testing.T) {
	client := clientOf(t, "http://127.0.0.1:1")
	for _, address := range []string{
		"localhost:8080", "127.0.0.1:8080", "ftp://host", "http://", "http://me:hunter2@host", "http://host?key=hunter2",
	} {
		if err := client.SetURL(address); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", address, err)
		}
	}
	if _, err := New("key\r\n", trace.NewClock()); err == nil {
		t.Error("a key with a line break was taken")
	}
}

func TestTimeoutAndCancellationHangUp(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	hungUp := make(chan struct{}, 2)
	client := serve(t, func(conn net.Conn, request *http.Request) {
		if request.URL.Path == "/cancel" {
			_, _ = io.WriteString(conn, chunked+"1\r\na\r\n")
			cancel()
		}
		_, _ = io.Copy(io.Discard, conn)
		hungUp <- struct{}{}
	})
	if row := client.Attempt(ctx, Request{Path: "/", Timeout: 50 * time.Millisecond}, readBody); row.Status != trace.StatusTimeout ||
		row.ErrorCode != "" || row.DoneMS-row.SentMS < 50 {
		t.Errorf("%+v", row)
	}
	if row := client.Attempt(ctx, Request{Path: "/cancel", Timeout: time.Hour}, readBody); row.Status != trace.StatusCancelled ||
		row.ErrorCode != "" {
		t.Errorf("%+v", row)
	}
	<-hungUp
}

func TestConnectionsAreReusedOnlyWhenAskedAndAlive(t *testing.T) {
	var opened atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hi") }))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			opened.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	client := clientOf(t, server.URL)
	expect := func(reuse bool, connections int32) {
		t.Helper()
		for range 3 {
			if row := client.Attempt(t.Context(), Request{Path: "/", Reuse: reuse}, readBody); row.Answer != "hi" {
				t.Fatalf("%+v", row)
			}
		}
		if got := opened.Swap(0); got != connections {
			t.Errorf("%d connections, want %d", got, connections)
		}
	}
	expect(false, 3)
	expect(true, 1)
	server.CloseClientConnections()
	for client.idle[0].socket.quiet() {
		time.Sleep(time.Millisecond)
	}
	expect(true, 1)
}

func TestAnUntrustedCertificateIsATransportError(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	row := clientOf(t, server.URL).Attempt(t.Context(), Request{Path: "/"}, readBody)
	if row.ErrorCode != trace.ErrorTransport || !strings.Contains(row.Error, "certificate") {
		t.Errorf("%+v", row)
	}
}
