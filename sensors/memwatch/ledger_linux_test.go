package memwatch

import (
	"fmt"
	"slices"
	"testing"

	"edgesoak/sensors/memwatch/internal/bpf"
	"edgesoak/sensors/memwatch/internal/kmsg"
	"edgesoak/trace"
)

func TestWitnessesAreJoinedIntoOneEventForEachKill(t *testing.T) {
	clock := trace.NewClock()
	at := func(ms float64) int64 { return clock.OriginNS() + int64(trace.Duration(ms)) }
	line := []kmsg.Kill{{PID: 7, Name: "server", StampNS: at(110)}}
	mark := []bpf.Victim{{PID: 7, StampNS: at(100)}}
	all, logOnly := witnesses{true, true, true}, witnesses{log: true, counter: true}

	for name, test := range map[string]struct {
		has     witnesses
		nested  bool
		seen    []sighting // a quarter of a second apart
		asked   []int      // after the last
		answers []bool
		want    []string
		missed  int
	}{
		"all at once": {
			has: all, seen: []sighting{{counted: 1, logged: line, marked: mark}},
			asked: []int{8, 7, 7, 0}, answers: []bool{false, true, true, false}, want: []string{"7 server ebpf 100"},
		},
		"one after the other": {
			has: all, seen: []sighting{{counted: 1}, {marked: mark}, {logged: line}}, want: []string{"7 server ebpf 100"},
		},
		"a second thread is marked": {
			has: all, seen: []sighting{{counted: 1, logged: line, marked: append(mark, bpf.Victim{PID: 7, StampNS: at(200)})}},
			want: []string{"7 server ebpf 100"},
		},
		"marked while dying of another cause": {has: all, seen: []sighting{{marked: mark}}, asked: []int{7}, answers: []bool{false}},
		"the hook's record is lost": {
			has: all, seen: []sighting{{counted: 1, logged: line}}, want: []string{"7 server kmsg 110"}, missed: 1,
		},
		"under a wrapper": {
			has: logOnly, seen: []sighting{{counted: 1, logged: line}},
			asked: []int{0, 0}, answers: []bool{true, false}, want: []string{"7 server kmsg 110"},
		},
		"the log's clock has drifted": {
			has: logOnly, seen: []sighting{{}, {counted: 1, logged: line}}, want: []string{"7 server kmsg 375"},
		},
		"a kernel with no counter": {has: witnesses{log: true}, seen: []sighting{{logged: line}}, want: []string{"7 server kmsg 110"}},
		"in a container": {
			has: all, nested: true, seen: []sighting{{counted: 1, logged: line, marked: mark}},
			asked: []int{3, 7}, answers: []bool{true, false}, want: []string{"3 server ebpf 100"},
		},
		"only counted": {
			has: witnesses{counter: true}, seen: []sighting{{counted: 2}},
			asked: []int{7, 7}, answers: []bool{true, true}, want: []string{"7  vmstat 125", "0  vmstat 125"},
		},
		"counted long before the death": {
			has: witnesses{counter: true}, seen: append([]sighting{{counted: 1}}, make([]sighting, 40)...),
			asked: []int{7}, answers: []bool{false}, want: []string{"0  vmstat 125"},
		},
	} {
		var got []string
		l := ledger{has: test.has, nested: test.nested, clock: clock, emit: func(e trace.Event) {
			got = append(got, fmt.Sprintf("%d %s %s %v", e.PID, e.Labels["process"], e.Reason, e.ElapsedMS))
		}}
		for i, seen := range test.seen {
			seen.nowMS = float64(i+1) * 250
			l.add(seen)
			l.settle(false)
		}
		var answers []bool
		for _, pid := range test.asked {
			answers = append(answers, l.claim(pid))
			l.settle(false)
		}
		l.settle(true)
		if !slices.Equal(got, test.want) || !slices.Equal(answers, test.answers) || l.missed != test.missed {
			t.Errorf("%s: events %q, answers %v, missed %d; want %q, %v, %d", name, got, answers, l.missed, test.want, test.answers, test.missed)
		}
	}
}
