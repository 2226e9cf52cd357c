package main

import (
	"runtime"
	"runtime/debug"
	"sync"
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
		for percent := uint64(loosePercent); ; {
			select {
			case <-stop:
				return
			case <-nextCollection():
				var heap runtime.MemStats // runtime/metrics would add to every verb's memory
				runtime.ReadMemStats(&heap)
				inUse := max(heap.NextGC*100/(100+percent), 1)
				percent = min(max(100*roomBytes/inUse, 100+tightPercent), 100+loosePercent) - 100
				debug.SetGCPercent(int(percent))
			}
		}
	})
	return func() {
		close(stop)
		watcher.Wait()
		debug.SetGCPercent(before)
	}
}

// nextCollection returns a channel that is closed after the next garbage collection.
func nextCollection() <-chan struct{} {
	done := make(chan struct{})
	runtime.AddCleanup(new([64]byte), func(done chan struct{}) { close(done) }, done)
	return done
}
