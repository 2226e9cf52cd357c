//go:build browser

// Package browser tests the HTML reports in a real, headless Chromium.
package browser

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"testing"
	"time"
)

type params = map[string]any

// tab is a page in a Chromium of its own, driven by the DevTools protocol over pipes.
type tab struct {
	t       *testing.T
	out, in *os.File
	reader  *bufio.Reader
	session string
	lastID  int
	loaded  bool
	// faults are the script errors, console messages and dialogs so far.
	faults   []string
	requests []string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newTab(t *testing.T) *tab {
	t.Helper()
	var binary string
	for _, name := range []string{"google-chrome", "chromium-browser", "chromium"} {
		if path, err := exec.LookPath(name); err == nil {
			binary = path
		}
	}
	if binary == "" {
		t.Fatal("no chromium, chromium-browser or google-chrome on PATH")
	}
	commands, out, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	in, replies, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	// Not t.TempDir: Chromium's helpers may still be writing there when the test ends.
	profile := must(os.MkdirTemp("", "chromium"))
	// The sandbox cannot start as root or in most containers. No name resolves, so the browser reaches nothing.
	chromium := exec.Command(binary, "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--hide-scrollbars",
		"--no-first-run", "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe", "--user-data-dir="+profile, "about:blank")
	chromium.ExtraFiles = []*os.File{commands, replies}
	if err := chromium.Start(); err != nil {
		t.Fatal(err)
	}
	commands.Close()
	replies.Close()
	t.Cleanup(func() {
		out.Close() // Chromium ends with its pipe
		timer := time.AfterFunc(10*time.Second, func() { _ = chromium.Process.Kill() })
		_ = chromium.Wait()
		timer.Stop()
		in.Close()
		os.RemoveAll(profile)
	})

	b := &tab{t: t, out: out, in: in, reader: bufio.NewReader(in)}
	var target struct{ TargetID, SessionID string }
	b.call("Target.createTarget", params{"url": "about:blank"}, &target)
	b.call("Target.attachToTarget", params{"targetId": target.TargetID, "flatten": true}, &target)
	b.session = target.SessionID
	for _, domain := range []string{"Page", "Runtime", "Log", "Network"} {
		b.call(domain+".enable", nil, nil)
	}
	return b
}

type message struct {
	ID                    int
	Method                string
	Params, Result, Error json.RawMessage
}

func (b *tab) receive() (m message) {
	b.t.Helper()
	_ = b.in.SetReadDeadline(time.Now().Add(2 * time.Minute))
	text, err := b.reader.ReadBytes(0)
	if err == nil {
		err = json.Unmarshal(text[:len(text)-1], &m)
	}
	if err != nil {
		b.t.Fatalf("read from Chromium: %v", err)
	}
	switch m.Method {
	case "Page.loadEventFired":
		b.loaded = true
	case "Page.javascriptDialogOpening":
		b.t.Fatalf("the page opened a dialog: %s", m.Params)
	case "Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded":
		b.faults = append(b.faults, string(m.Params))
	case "Network.requestWillBeSent":
		var sent struct{ Request struct{ URL string } }
		_ = json.Unmarshal(m.Params, &sent)
		b.requests = append(b.requests, sent.Request.URL)
	}
	return m
}

func (b *tab) call(method string, arguments params, result any) {
	b.t.Helper()
	b.lastID++
	command := params{"id": b.lastID, "method": method}
	if arguments != nil {
		command["params"] = arguments
	}
	if b.session != "" {
		command["sessionId"] = b.session
	}
	must(b.out.Write(append(must(json.Marshal(command)), 0)))
	m := b.receive()
	for m.ID != b.lastID {
		m = b.receive()
	}
	if m.Error != nil {
		b.t.Fatalf("%s: %s", method, m.Error)
	}
	if result != nil {
		if err := json.Unmarshal(m.Result, result); err != nil {
			b.t.Fatal(err)
		}
	}
}

// open shows a file at a width and in a colour scheme.
func (b *tab) open(path string, width int, scheme string) {
	b.t.Helper()
	b.call("Emulation.setDeviceMetricsOverride", params{"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false}, nil)
	b.call("Emulation.setEmulatedMedia", params{"features": []params{{"name": "prefers-color-scheme", "value": scheme}}}, nil)
	b.loaded, b.faults, b.requests = false, nil, nil
	b.call("Page.navigate", params{"url": "file://" + path}, nil)
	for !b.loaded {
		b.receive()
	}
}

// evaluate gives the value of a script once the page has drawn what was pending.
func evaluate[T any](b *tab, script string) T {
	b.t.Helper()
	var reply struct {
		Result           struct{ Value T }
		ExceptionDetails json.RawMessage
	}
	b.call("Runtime.evaluate", params{
		"expression":   "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))).then(() => " + script + ")",
		"awaitPromise": true, "returnByValue": true,
	}, &reply)
	if reply.ExceptionDetails != nil {
		b.t.Fatalf("%s: %s", script, reply.ExceptionDetails)
	}
	return reply.Result.Value
}

func (b *tab) mouse(action string, x, y float64, clicks int) {
	b.t.Helper()
	b.call("Input.dispatchMouseEvent", params{"type": action, "x": x, "y": y, "button": "left", "clickCount": clicks}, nil)
}

// capture returns the bytes that a screenshot or print command gives.
func (b *tab) capture(method string, arguments params) []byte {
	b.t.Helper()
	var reply struct{ Data []byte }
	b.call(method, arguments, &reply)
	return reply.Data
}
