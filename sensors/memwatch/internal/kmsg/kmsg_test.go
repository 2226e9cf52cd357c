package kmsg

import "testing"

const sizes = " total-vm:9000kB, anon-rss:100kB, file-rss:20kB, shmem-rss:4kB"

var records = map[string]Kill{
	"3,501,2500000,-;Memory cgroup out of memory: Killed process 125 (llama-server)" + sizes + ", UID:0 pgtables:96kB oom_score_adj:0\n": {125,
		"llama-server", 2.5e9, 124 << 10, true},
	"3,7,1,-,caller=T9;Out of memory: Killed process 9 (a) (b;c)" + sizes + "\n SUBSYSTEM=x\n": {9,
		"a) (b;c", 1000, 124 << 10, false},
	// Linux 4.9 gives two lines for a kill, and only the second counts.
	"3,8,2,-;Out of memory: Kill process 44 (server) score 900 or sacrifice child\n":                   {},
	"3,9,3,-;Killed process 44 (server)" + sizes + "\n":                                                {44, "server", 3000, 124 << 10, false},
	"6,10,4,-;oom_reaper: reaped process 44 (server), now anon-rss:0kB, file-rss:0kB, shmem-rss:0kB\n": {},
	// A program wrote this one.
	"11,12,5,-;Killed process 44 (server)" + sizes + "\n": {},
}

func TestParse(t *testing.T) {
	for record, want := range records {
		if got, ok := Parse(record); got != want || ok != (want.PID != 0) {
			t.Errorf("%q: got %+v, want %+v", record, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for record := range records {
		f.Add(record)
	}
	f.Fuzz(func(t *testing.T, record string) {
		if kill, ok := Parse(record); ok && (kill.PID <= 0 || kill.RSSBytes < 0 || kill.StampNS < 0) {
			t.Errorf("%+v", kill)
		}
	})
}
