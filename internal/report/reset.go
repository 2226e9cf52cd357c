package report

import (
	"path"

	"edgesoak/internal/record/cutnote"
	"edgesoak/internal/report/layout"
)

// resetEvidence shows the end of each thing that the board said of its reset.
func resetEvidence(reset *cutnote.Note) (list layout.List) {
	if reset == nil {
		return nil
	}
	const shown = 5
	for _, evidence := range reset.Evidence {
		for _, line := range evidence.Lines[max(0, len(evidence.Lines)-shown):] {
			list = append(list, layout.Item{Text: path.Base(evidence.Source) + ": " + line})
		}
		if len(evidence.Lines) > shown {
			list = append(list, layout.Item{Text: "More of " + evidence.Source + " is in " + cutnote.File + "."})
		}
	}
	return list
}
