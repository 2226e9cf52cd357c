package memwatch_test

import (
	"fmt"
	"log"

	"edgesoak/sensors/memwatch"
	"edgesoak/trace"
)

// As root this uses eBPF. Otherwise it takes the best method that is allowed.
func ExampleStart() {
	watcher := memwatch.Start(trace.NewClock(), func(event trace.Event) {
		if event.Kind == trace.EventOOMKill {
			log.Printf("the kernel killed process %d at %.0f ms", event.PID, event.ElapsedMS)
		}
	})
	defer watcher.Close()
	method, _ := watcher.Method()
	fmt.Println("watching:", method != "none")
	// Output: watching: true
}
