package product

import (
	"fmt"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"edgesoak/inference"
	"edgesoak/trace"
)

func listen(t *testing.T, spec MarkSpec, clock trace.Clock) (*Marks, *witness) {
	t.Helper()
	w := &witness{}
	marks, err := ListenMarks(spec, clock, w.event)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(marks.Close)
	return marks, w
}

func send(t *testing.T, marks *Marks, format string, args ...any) {
	t.Helper()
	if err := SendMark(marks.Path(), fmt.Sprintf(format, args...)); err != nil {
		t.Fatal(err)
	}
}

func TestMarksLandOnTheRunsClock(t *testing.T) {
	clock := trace.NewClock()
	marks, w := listen(t, MarkSpec{}, clock)
	marks.Expect("B-1")
	startMS := float64(int(clock.Now()) + 1)
	at := func(ms float64) int64 { return clock.OriginNS() + int64(trace.Duration(startMS+ms)) }
	time.Sleep(10 * time.Millisecond)
	send(t, marks, "B-1 begin retrieval %d\n", at(1))
	send(t, marks, "B-1 end retrieval %d\r\nB-1 span draw %d %d\x00", at(3), at(4), at(6))
	send(t, marks, "B-1 first_visible %d", at(5))
	send(t, marks, "B-1 first-visible %d", at(7))
	send(t, marks, "B-1 tokens 12 30")

	row := trace.Request{ID: "B-1", InputTokens: new(31)}
	marks.Fill(&row)
	if *row.FirstVisibleMS != startMS+5 || *row.OutputTokens != 12 || *row.InputTokens != 31 {
		t.Errorf("%+v", row)
	}
	marks.Close()
	var got []string
	for _, e := range w.events {
		got = append(got, fmt.Sprint(e.Kind, " ", e.RequestID, " ", e.Reason, " ", e.Labels["name"], " ", e.Values))
	}
	want := []string{
		fmt.Sprintf("mark B-1 span retrieval map[end_ms:%v start_ms:%v]", startMS+3, startMS+1),
		fmt.Sprintf("mark B-1 span draw map[end_ms:%v start_ms:%v]", startMS+6, startMS+4),
		fmt.Sprintf("mark B-1 first_visible  map[at_ms:%v]", startMS+5),
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
	if _, err := os.Stat(marks.Path()); err == nil {
		t.Error("the socket was left behind")
	}
}

func TestMalformedMarksGiveOneWarning(t *testing.T) {
	marks, w := listen(t, MarkSpec{}, trace.NewClock())
	marks.Expect("a")
	now := trace.NewClock().OriginNS()
	bad := []string{
		fmt.Sprint("a first_visible ", time.Now().UnixNano()), // the wall clock
		fmt.Sprint("a first_visible ", now/1e6),               // milliseconds
		fmt.Sprint("other first_visible ", now),
		fmt.Sprint("a span backwards ", now, " ", now-5000),
		fmt.Sprint("a span two.words ", now, " ", now),
		fmt.Sprint("a end unbegun ", now),
		"a first_visible 12.5", "a first_visible", "a tokens -1", "a paint 1", `{"request_id":"a"}`, "\xff\x1b[2J",
		strings.Repeat("a", 50_000),
	}
	for _, line := range bad {
		send(t, marks, "%s", line)
	}
	for range maxRequestMarks * 2 {
		send(t, marks, "a span again %d %d", now, now)
	}
	marks.Close()
	warning, spans := w.events[len(w.events)-1], len(w.events)-1
	if warning.Reason != "malformed_marks" || !strings.Contains(warning.Message, "CLOCK_MONOTONIC") ||
		spans > maxRequestMarks || int(warning.Values["marks"])+spans != len(bad)+2*maxRequestMarks {
		t.Errorf("%d events, and then %+v", spans, warning)
	}
	for _, event := range w.events[:spans] {
		if event.Labels["name"] != "again" {
			t.Errorf("accepted %+v", event)
		}
	}
}

func TestOnlyTheUserOrTheGroupCanReachTheSocket(t *testing.T) {
	modes := map[string]os.FileMode{"": 0o600}
	if group, err := user.LookupGroupId(strconv.Itoa(os.Getegid())); err == nil {
		modes[group.Name] = 0o660
	}
	for group, want := range modes {
		marks, _ := listen(t, MarkSpec{Group: group}, trace.NewClock())
		if info, err := os.Stat(marks.Path()); err != nil || info.Mode().Perm() != want {
			t.Errorf("group %q: %v, %v", group, info.Mode(), err)
		}
	}
	if _, err := ListenMarks(MarkSpec{Group: "no such group"}, trace.NewClock(), nil); err == nil {
		t.Error("an unknown group was accepted")
	}
}

func TestAStaleSocketIsReplacedAndALiveOneIsNot(t *testing.T) {
	dir, err := os.MkdirTemp("/tmp", "marks") // a socket's path must be short
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "marks.sock")
	stale, err := net.ListenPacket("unixgram", path)
	if err != nil {
		t.Fatal(err)
	}
	stale.Close()
	first, _ := listen(t, MarkSpec{Path: path}, trace.NewClock())
	second, _ := listen(t, MarkSpec{Path: path}, trace.NewClock())
	if first.Path() != path || second.Path() == path {
		t.Errorf("the first is at %s and the second at %s", first.Path(), second.Path())
	}
}

func TestACommandIsToldTheSocket(t *testing.T) {
	marks, _ := listen(t, MarkSpec{}, trace.NewClock())
	command, _ := startScript(t, `printf %s "$EDGESOAK_MARK_SOCKET"`, Spec{Marks: marks})
	if _, err := command.Start(t.Context(), func(int) { send(t, marks, "a tokens 4") }); err != nil {
		t.Fatal(err)
	}
	if row := command.Do(t.Context(), inference.Call{ID: "a"}, ""); row.Answer != marks.Path() || *row.OutputTokens != 4 {
		t.Errorf("%+v", row)
	}
}

func FuzzMarks(f *testing.F) {
	f.Add("a span retrieval 1 2\na tokens 3 4\na begin x 9223372036854775807")
	f.Fuzz(func(t *testing.T, datagram string) {
		clock := trace.NewClock()
		book := newMarkBook(clock, func(event trace.Event) {
			for name, ms := range event.Values {
				if ms < -clockSlackMS || ms > clock.Now()+clockSlackMS || event.RequestID != "a" {
					t.Errorf("accepted %s in %+v", name, event)
				}
			}
		})
		book.expect("a")
		book.take(datagram)
	})
}
