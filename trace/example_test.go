package trace_test

import (
	"fmt"
	"log"

	"edgesoak/trace"
)

// A program needs only this package to read a run. The manifest is JSON, so it
// names the fields that it wants.
func ExampleOpen() {
	record, err := trace.Open("../internal/ops/verify/testdata/format1")
	if err != nil {
		log.Fatal(err)
	}
	var manifest struct {
		Format int    `json:"format"`
		TestID string `json:"test_id"`
		Config struct {
			Board   trace.Board             `json:"board"`
			Engines map[string]trace.Engine `json:"engines"`
		} `json:"config"`
	}
	if err := record.Manifest(&manifest); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("format %d, test %.8s, on %s\n", manifest.Format, manifest.TestID, manifest.Config.Engines["main"].Kind)

	successes := 0
	for request := range record.Requests() {
		if request.Group != trace.WarmupGroup && request.Status == trace.StatusSuccess {
			successes++
		}
	}
	// Damage comes to light while the rows are read, so ask afterwards.
	fmt.Printf("%d successes, sealed: %v, damaged: %v\n", successes, record.State().Sealed, record.State().Damaged())
	// Output:
	// format 1, test cca72243, on llamacpp
	// 22 successes, sealed: true, damaged: false
}
