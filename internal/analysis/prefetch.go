package analysis

import (
	"iter"

	"edgesoak/trace"
)

// ahead yields rows that another goroutine has already decompressed and parsed.
func ahead[T any](rows iter.Seq[T]) iter.Seq[T] {
	const rowsPerBatch = 128
	return func(yield func(T) bool) {
		full, left := make(chan []T, 2), make(chan struct{})
		defer close(left)
		go func() {
			defer close(full)
			batch := make([]T, 0, rowsPerBatch)
			handOver := func() bool {
				select {
				case full <- batch:
					batch = make([]T, 0, rowsPerBatch)
					return true
				case <-left:
					return false
				}
			}
			for row := range rows {
				if batch = append(batch, row); len(batch) == rowsPerBatch && !handOver() {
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
