package llama

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"edgesoak/internal/sim/pace"
)

// rig steps an engine on a virtual clock.
type rig struct {
	*engine
	start time.Time
}

func newRig(t *testing.T, args string) rig {
	t.Helper()
	o, err := parseOptions(strings.Fields("--sim-token 10ms --sim-prefill 1ms " + args))
	if err != nil {
		t.Fatal(err)
	}
	b, err := pace.Open(o.board)
	if err != nil {
		t.Fatal(err)
	}
	r := rig{newEngine(o, b), time.Now()}
	go r.run(t.Context())
	return r
}

// ask submits a prompt, and returns a function that gives the milliseconds at which its tokens came.
func (r rig) ask(ctx context.Context, prompt string, length int) func() []int64 {
	t := &task{ctx: ctx, prompt: tokenize(prompt, false), readCache: true, length: length, holdAt: -1, steps: make(chan progress, length)}
	r.submit(t)
	result := make(chan []int64, 1)
	go func() {
		var times []int64
		for range length {
			<-t.steps
			times = append(times, time.Since(r.start).Milliseconds())
		}
		result <- times
	}()
	return func() []int64 { return <-result }
}

func expect(t *testing.T, what string, got []int64, want ...int64) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: tokens at %v ms, want %v", what, got, want)
	}
}

func TestARequestQueuesForASlotAndFindsItsCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, prompt := newRig(t, "-np 1"), strings.Repeat("aa ", 100)
		first, second := r.ask(t.Context(), prompt, 2), r.ask(t.Context(), prompt, 2)
		expect(t, "uncached", first(), 110, 120)
		expect(t, "queued, then cached", second(), 131, 141)
	})
}

func TestAPrefillStallsTheOtherStreams(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "-np 2")
		stream := r.ask(t.Context(), "aa", 4)
		time.Sleep(15 * time.Millisecond)
		long := r.ask(t.Context(), strings.Repeat("bb ", 500), 2)
		expect(t, "the stream", stream(), 11, 21, 531, 543)
		expect(t, "the long prompt", long(), 531, 543)
	})
}

func TestTheBoardFeelsTheLoadAndSetsThePace(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "speed"), []byte("0.500\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "--sim-board "+dir)
		defer r.board.Close()
		stream := r.ask(t.Context(), "aa", 2)
		for _, want := range []string{"1.000\n", "0.750\n", "0.000\n"} {
			synctest.Wait()
			if load, err := os.ReadFile(filepath.Join(dir, "load-"+strconv.Itoa(os.Getpid()))); string(load) != want {
				t.Errorf("load %q, %v; want %q", load, err, want)
			}
			time.Sleep(25 * time.Millisecond)
		}
		expect(t, "at half speed", stream(), 22, 42)
	})
}

// These shares are the real server's.
func TestSlotContext(t *testing.T) {
	for args, want := range map[string]int{
		"-c 1000 -np 3": 512, "-c 1024 -np 4": 256, "-c 1024": 1024, "-c 1024 -np 4 -kvu": 1024, "-c 99999 -np 1": 8192,
	} {
		if o, err := parseOptions(strings.Fields(args)); err != nil || o.slotContext(8192) != want {
			t.Errorf("%s: %d, %v", args, o.slotContext(8192), err)
		}
	}
}

func TestFaultsChooseTheirRequests(t *testing.T) {
	o, err := parseOptions(strings.Fields("--sim-fault die,request=5 --sim-fault slow,from=3,every=2"))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for nth := 1; nth <= 5; nth++ {
		faults, _ := faultsFor(o.faults, "a [[sim:alloc,mib=1,request=1]] b", nth)
		for _, f := range faults {
			got = append(got, f.kind+strconv.Itoa(nth))
		}
	}
	if !slices.Equal(got, []string{"alloc1", "slow4", "die5"}) {
		t.Error(got)
	}
	if _, err := faultsFor(nil, "[[sim:die,when=3]]", 1); err == nil {
		t.Error("an unknown setting was taken")
	}
}
