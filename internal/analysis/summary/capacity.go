package summary

// Capacity is what a range of loads found. It is part of the range's [Sweep].
type Capacity struct {
	// Load is the highest that kept the attainment; nil if none did.
	Load *float64 `json:"capacity"`
	// FirstFailing is the lowest that did not; nil if none failed.
	FirstFailing *float64 `json:"first_failing"`
	// Finished is false if a stop or an inconclusive step left the two far apart.
	Finished bool `json:"finished"`

	From       float64 `json:"from"`
	To         float64 `json:"to"`
	Attainment float64 `json:"attainment"`
}

// Range returns the sweep of the named range, or nil.
func (s *Summary) Range(name string) *Sweep {
	for i := range s.Sweeps {
		if s.Sweeps[i].Name == name && s.Sweeps[i].Capacity != nil {
			return &s.Sweeps[i]
		}
	}
	return nil
}
