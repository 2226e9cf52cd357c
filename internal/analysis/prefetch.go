package analysis

import (
	"iter"

	"edgesoak/trace"
)

// ahead yields rows that another goroutine has already decompressed and parsed.
func ahead(rows iter.Seq[trace.Request]) iter.Seq[trace.Request] {
	// One reply may have 262,144 gaps, so their number ends a batch too.
	const rowsPerBatch, gapsPerBatch = 128, 1 << 17
	return func(yield func(trace.Request) bool) {
		full, left := make(chan []trace.Request, 2), make(chan struct{})
		defer close(left)
		go func() {
			defer close(full)
			batch, gaps := make([]trace.Request, 0, rowsPerBatch), 0
			handOver := func() bool {
				select {
				case full <- batch:
					batch, gaps = make([]trace.Request, 0, rowsPerBatch), 0
					return true
				case <-left:
					return false
				}
			}
			for row := range rows {
				batch, gaps = append(batch, row), gaps+len(row.GapsMS)
				if (len(batch) == rowsPerBatch || gaps >= gapsPerBatch) && !handOver() {
					return
				}
			}
			handOver()
		}()
		for batch := range full {
			for _, row := range batch {
				if !yield(row) {
					return
				}
			}
		}
	}
}

// eachSample visits every telemetry row in order, while another goroutine
// decompresses and parses the rows ahead.
func eachSample(record *trace.Record, visit func(trace.Sample)) {
	const rowsPerBatch, batches = 128, 3
	width := 1 + len(record.Columns())
	full, empty := make(chan []float64, batches), make(chan []float64, batches)
	for range batches {
		empty <- make([]float64, 0, rowsPerBatch*width)
	}
	go func() {
		defer close(full)
		batch := <-empty
		for sample := range record.Telemetry() {
			if batch = append(append(batch, sample.ElapsedMS), sample.Values...); len(batch) == cap(batch) {
				full <- batch
				batch = <-empty
			}
		}
		full <- batch
	}()
	for batch := range full {
		for row := batch; len(row) > 0; row = row[width:] {
			visit(trace.Sample{ElapsedMS: row[0], Values: row[1:width]})
		}
		empty <- batch[:0]
	}
}
