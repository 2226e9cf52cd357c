package sensors

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"edgesoak/board"
	"edgesoak/internal/sim/boardtest"
	"edgesoak/trace"
)

// rig runs a sampler over a fixture tree at 10 Hz, on a virtual clock.
type rig struct {
	t       *testing.T
	root    string
	options Options
	sampler *Sampler
	times   []float64
	rows    [][]float64
	events  []trace.Event
}

func newRig(t *testing.T, tree string) *rig { return &rig{t: t, root: boardtest.Tree(t, tree)} }

func (r *rig) set(name, text string) { boardtest.Write(r.t, r.root, name, text+"\n") }

func (r *rig) remove(name string) {
	if err := os.RemoveAll(filepath.Join(r.root, name)); err != nil {
		r.t.Fatal(err)
	}
}

// run takes a number of samples. Each step is done just before the sample of its number.
func (r *rig) run(samples int, steps map[int]func()) *rig {
	synctest.Test(r.t, func(t *testing.T) {
		options := r.options
		options.Board, options.Clock, options.Interval = board.Detect(r.root), trace.NewClock(), cmp.Or(options.Interval, 100*time.Millisecond)
		options.OnEvent = func(event trace.Event) { r.events = append(r.events, event) }
		var err error
		if r.sampler, err = New(options); err != nil {
			t.Fatal(err)
		}
		ctx, stop := context.WithCancel(t.Context())
		defer r.sampler.Close()
		for _, src := range r.sampler.sources {
			if f, ok := src.input.(*file); ok {
				src.input = failing{f, ctx}
			}
		}
		if step := steps[0]; step != nil {
			step()
		}
		r.sampler.Run(ctx, func(ms float64, values []float64) {
			r.times, r.rows = append(r.times, ms), append(r.rows, slices.Clone(values))
			if step := steps[len(r.rows)]; step != nil {
				step()
			}
			if len(r.rows) == samples {
				stop()
			}
		})
		stop()
	})
	return r
}

// failing makes an ordinary file act as a driver can: "!EAGAIN" fails so, and
// "!750ms 21000" gives its value after that long.
type failing struct {
	*file
	ctx context.Context
}

func (f failing) fetch() error {
	if err := f.file.fetch(); err != nil || !strings.HasPrefix(string(f.data), "!") {
		return err
	}
	word, value, _ := strings.Cut(strings.TrimSpace(string(f.data[1:])), " ")
	wait, err := time.ParseDuration(word)
	if err != nil {
		return map[string]syscall.Errno{"EAGAIN": syscall.EAGAIN, "EINVAL": syscall.EINVAL, "EBUSY": syscall.EBUSY, "EIO": syscall.EIO}[word]
	}
	select {
	case <-time.After(wait):
	case <-f.ctx.Done():
	}
	f.data = []byte(value)
	return nil
}

func (r *rig) column(name string) int {
	r.t.Helper()
	i := slices.IndexFunc(r.sampler.Channels(), func(c trace.Channel) bool { return c.Name == name })
	if i < 0 {
		r.t.Fatalf("no channel %s", name)
	}
	return i
}

func (r *rig) channel(name string) trace.Channel { return r.sampler.Channels()[r.column(name)] }

func (r *rig) cell(sample int, name string) float64 { return r.rows[sample][r.column(name)] }

// expect compares a column with runs such as "48.5*3 - 50", where a dash is an empty cell.
func (r *rig) expect(name, want string) {
	r.t.Helper()
	var runs []string
	column, count := r.column(name), 0
	text := func(sample int) string {
		return strings.Replace(fmt.Sprintf("%.10g", r.rows[sample][column]), "NaN", "-", 1)
	}
	for sample := range r.rows {
		if count++; sample+1 == len(r.rows) || text(sample+1) != text(sample) {
			runs = append(runs, strings.TrimSuffix(fmt.Sprintf("%s*%d", text(sample), count), "*1"))
			count = 0
		}
	}
	if got := strings.Join(runs, " "); got != want {
		r.t.Errorf("%s is %s, want %s", name, got, want)
	}
}

// expectEvents compares all the events, each as "ms kind reason source".
func (r *rig) expectEvents(want ...string) {
	r.t.Helper()
	var got []string
	for _, e := range r.events {
		got = append(got, strings.Join(strings.Fields(fmt.Sprintln(e.ElapsedMS, e.Kind, e.Reason, e.Source)), " "))
	}
	if !slices.Equal(got, want) {
		r.t.Errorf("events:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func zone(n int) string { return fmt.Sprintf("sys/class/thermal/thermal_zone%d/temp", n) }

func cooler(n int) string { return fmt.Sprintf("sys/class/thermal/cooling_device%d/", n) }

func policy(n int) string { return fmt.Sprintf("sys/devices/system/cpu/cpufreq/policy%d/", n) }
