package driver

import (
	"context"
	"fmt"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"edgesoak/trace"
)

// pieces gives a body seven bytes at a time.
type pieces string

func (p *pieces) Next() ([]byte, float64, error) {
	if *p == "" {
		return nil, 0, io.EOF
	}
	piece := (*p)[:min(7, len(*p))]
	*p = (*p)[len(piece):]
	return []byte(piece), 1, nil
}

func TestOllamasLoadTimeShowsAReload(t *testing.T) {
	for name, c := range map[string]struct {
		usual, now     time.Duration
		shared, reload bool
	}{
		"a reload":            {150 * time.Millisecond, 2 * time.Second, false, true},
		"a hiccup":            {10 * time.Millisecond, 600 * time.Millisecond, false, false},
		"a slow board":        {900 * time.Millisecond, 2 * time.Second, false, false},
		"beside a second one": {150 * time.Millisecond, 2 * time.Second, true, false},
	} {
		var watch loadWatch
		reloaded := func(took time.Duration, shared bool) bool {
			read, finish := watch.readOllama()
			if shared {
				watch.begin()
			}
			body := pieces(fmt.Sprintf(`{"message":{"content":"Hi"}}`+"\n"+`{"done":true,"done_reason":"stop","load_duration":%d}`+"\n", took))
			var row trace.Request
			if err := read(&body, &row); err != nil {
				t.Fatal(err)
			}
			finish(&row)
			return row.Number(ReloadNumber) == 1
		}
		if before, got := reloaded(c.usual, false), reloaded(c.now, c.shared); before || got != c.reload {
			t.Errorf("%s: reloaded %v, then %v", name, before, got)
		}
	}
}

func TestOnlyASlowRequestAsksWhetherTheModelIsLoaded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var watch loadWatch
		for i, step := range []struct {
			takes                 time.Duration
			loaded, asks, reloads bool
		}{
			{80 * time.Millisecond, true, false, false},
			{150 * time.Millisecond, true, false, false},
			{time.Second, true, true, false},
			{time.Second, false, true, true},
		} {
			asked := make(chan bool, 1)
			finish := watch.askIfSlow(t.Context(), func(context.Context) (loaded, known bool) {
				asked <- true
				return step.loaded, true
			})
			time.Sleep(step.takes)
			row := trace.Request{Status: trace.StatusSuccess, DoneMS: trace.Millis(step.takes)}
			if finish(&row); len(asked) == 1 != step.asks || row.Number(ReloadNumber) == 1 != step.reloads {
				t.Errorf("request %d: asked %d times, and has %v", i, len(asked), row.Numbers)
			}
		}
	})
}
