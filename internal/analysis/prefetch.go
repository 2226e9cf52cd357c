package analysis

import "edgesoak/trace"

// eachSample visits every telemetry row in order, while another goroutine
// decompresses and parses the rows ahead.
func eachSample(record *trace.Record, visit func(trace.Sample)) {
	const rowsPerBatch, batches = 512, 3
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
