// Package traits says what each kind of request gives.
package traits

import "edgesoak/internal/analysis/metrics"

// Traits describes one kind of request.
type Traits = *metrics.Kind

// Of returns the traits of a group's kind.
func Of(kind string) Traits { return metrics.KindOf(kind) }
