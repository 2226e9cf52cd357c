//go:build bench && linux

package bench

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"sync"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"edgesoak/internal/e2e/rig"
)

// script is how the scripted server answers every chat request.
type script struct {
	tokens       int
	prefill, gap time.Duration
	// before runs ahead of each reply's first token, given how many replies came before.
	before func(n int)
}

// reply holds one request's times on CLOCK_MONOTONIC, as the server or a client saw them.
type reply struct {
	Asked  time.Duration
	Tokens []time.Duration
}

// server stamps each token just before it is written.
type server struct {
	script
	address string
	mu      sync.Mutex
	replies []*reply
	serving sync.WaitGroup
}

func serve(t *testing.T, s script) *server {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	srv := &server{script: s, address: listener.Addr().String()}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			srv.serving.Go(func() { srv.answer(conn) })
		}
	}()
	return srv
}

// answer closes each connection after one reply, as llama-server does after a stream.
func (s *server) answer(conn net.Conn) {
	defer conn.Close()
	request, err := http.ReadRequest(bufio.NewReader(conn))
	if err != nil {
		return
	}
	if _, err := io.Copy(io.Discard, request.Body); err != nil {
		return
	}
	stamps := &reply{Asked: now(), Tokens: make([]time.Duration, 0, s.tokens)}
	// A client that hangs up shows in its own results, so no write is checked.
	if request.URL.Path != "/v1/chat/completions" {
		const models = `{"object":"list","data":[{"id":"script"}]}`
		fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s",
			len(models), models)
		return
	}
	s.mu.Lock()
	n := len(s.replies)
	s.replies = append(s.replies, stamps)
	s.mu.Unlock()

	fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n")
	if s.before != nil {
		s.before(n)
	}
	// Uneven gaps keep the tokens from falling in step with anybody's timer.
	random, wait := rand.New(rand.NewPCG(uint64(n), 0)), s.prefill
	for i := range s.tokens {
		// The tokens are numbered, since the same one again and again would be a broken answer.
		token := event(fmt.Sprintf(`"choices":[{"index":0,"delta":{%s%d"},"finish_reason":null}]`, tokenMark, i))
		sleepUntil(now() + time.Duration(float64(wait)*(0.75+random.Float64()/2)))
		stamps.Tokens, wait = append(stamps.Tokens, now()), s.gap
		_, _ = conn.Write(token)
	}
	sleepUntil(now() + s.gap)
	fmt.Fprintf(conn, "%s%s%s0\r\n\r\n", event(`"choices":[{"index":0,"delta":{},"finish_reason":"length"}]`),
		event(fmt.Sprintf(`"choices":[],"usage":{"prompt_tokens":2,"completion_tokens":%d,"total_tokens":%d}`, s.tokens, s.tokens+2)),
		chunk("[DONE]"))
}

const tokenMark = `"content":" on`

func event(fields string) []byte {
	return chunk(`{"id":"chatcmpl-0123456789abcdef0123456789abcdef","object":"chat.completion.chunk","created":1,"model":"script",` +
		fields + `}`)
}

func chunk(data string) []byte {
	data = "data: " + data + "\n\n"
	return fmt.Appendf(nil, "%x\r\n%s\r\n", len(data), data)
}

// served returns the server's stamps, once its client has ended.
func (s *server) served() []*reply {
	s.serving.Wait()
	return s.replies
}

func chatBody(tokens int) string {
	return fmt.Sprintf(`{"messages":[{"role":"user","content":%q}],"stream":true,"max_tokens":%d,`+
		`"ignore_eos":true,"cache_prompt":true,"temperature":0}`, question, tokens)
}

func chatRequest(address string, tokens int) []byte {
	body := chatBody(tokens)
	return fmt.Appendf(nil,
		"POST /v1/chat/completions HTTP/1.1\r\nHost: %s\r\nConnection: close\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s",
		address, len(body), body)
}

// bareReaderVariable holds an address, and makes this program the bare reader.
const bareReaderVariable = "EDGESOAK_BENCH_READ"

// readBare stamps each return from a blocking read, and prints the stamps.
func readBare(address string) error {
	to, err := net.ResolveTCPAddr("tcp4", address)
	if err != nil {
		return err
	}
	replies := make([]reply, streamRequests)
	for i := range replies {
		if replies[i], err = readBareReply(to); err != nil {
			return err
		}
	}
	return json.NewEncoder(os.Stdout).Encode(replies)
}

func readBareReply(to *net.TCPAddr) (reply, error) {
	request, buf := chatRequest(to.String(), streamScript.tokens), make([]byte, 64<<10)
	stamps := reply{Tokens: make([]time.Duration, 0, streamScript.tokens), Asked: now()}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	if err != nil {
		return stamps, err
	}
	defer unix.Close(fd)
	if err := unix.Connect(fd, &unix.SockaddrInet4{Addr: [4]byte(to.IP.To4()), Port: to.Port}); err != nil {
		return stamps, err
	}
	if _, err := unix.Write(fd, request); err != nil {
		return stamps, err
	}
	for {
		// A raw call keeps Go's scheduler from coming between the read and its stamp.
		n, _, errno := unix.RawSyscall(unix.SYS_READ, uintptr(fd), uintptr(unsafe.Pointer(&buf[0])), uintptr(len(buf)))
		at := now()
		switch {
		case errno == unix.EINTR:
		case errno != 0:
			return stamps, errno
		case n == 0:
			return stamps, nil
		default:
			for range bytes.Count(buf[:n], []byte(tokenMark)) {
				stamps.Tokens = append(stamps.Tokens, at)
			}
		}
	}
}
