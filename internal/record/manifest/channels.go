package manifest

import (
	"encoding/json"

	"edgesoak/trace"
)

type columnEntry struct {
	Kind string `json:"kind"`
	trace.Channel
}

type meterEntry struct {
	Kind string `json:"kind"`
	Unit string `json:"unit"`
	trace.Meter
}

// MarshalJSON writes the columns in file order, then the meters.
func (c Channels) MarshalJSON() ([]byte, error) {
	entries := make([]any, 0, len(c.Columns)+len(c.Meters))
	for _, column := range c.Columns {
		entries = append(entries, columnEntry{"column", column})
	}
	for _, meter := range c.Meters {
		entries = append(entries, meterEntry{"meter", "W", meter})
	}
	return json.Marshal(entries)
}

// UnmarshalJSON sorts the entries by their kind.
func (c *Channels) UnmarshalJSON(text []byte) error {
	var columns []columnEntry
	if err := json.Unmarshal(text, &columns); err != nil {
		return err
	}
	var meters []meterEntry
	if err := json.Unmarshal(text, &meters); err != nil {
		return err
	}
	*c = Channels{}
	for i, entry := range columns {
		switch entry.Kind {
		case "column":
			c.Columns = append(c.Columns, entry.Channel)
		case "meter":
			c.Meters = append(c.Meters, meters[i].Meter)
		}
	}
	return nil
}
