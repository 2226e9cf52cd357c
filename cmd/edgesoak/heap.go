package main

import (
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

// tightPercent is how far the heap may grow beyond what is in use, where memory is short.
const tightPercent = 15

// spareMemory makes the heap stay close to what is in use, until restore is called.
// A long run's requests are nearly all of it, and the board may still hold a model.
func spareMemory() (restore func()) {
	before := debug.SetGCPercent(tightPercent)
	return func() { debug.SetGCPercent(before) }
}

// spareMemoryIfLarge is spareMemory for a large heap. A small one may grow
// to 24 MiB, since collecting it all the time is a third of the work.
func spareMemoryIfLarge() (restore func()) {
	const roomBytes, loosePercent = 24 << 20, 300
	before := debug.SetGCPercent(loosePercent)
	stop := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		inUse := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		for percent := loosePercent; ; {
			select {
			case <-stop:
				return
			case <-time.After(50 * time.Millisecond):
				metrics.Read(inUse)
				fits := int(100*roomBytes/max(inUse[0].Value.Uint64(), 1<<20)) - 100
				// Setting it stops every goroutine for a moment.
				if fits = min(max(fits, tightPercent), loosePercent); fits != percent {
					percent = fits
					debug.SetGCPercent(percent)
				}
			}
		}
	})
	return func() {
		close(stop)
		watcher.Wait()
		debug.SetGCPercent(before)
	}
}
