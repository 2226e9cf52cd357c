package report

import (
	"path"
	"strings"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/record/cutnote"
	"edgesoak/internal/report/layout"
)

// resetAdvice is what to do about each cause of a reset.
var resetAdvice = map[cutnote.Cause]string{
	cutnote.Watchdog:     "The system hung. Look at the last memory readings and the kernel's last lines, and run again with a serial console attached.",
	cutnote.Panic:        "Read the kernel's last lines, which name the driver at fault.",
	cutnote.Heat:         "Improve the cooling, or use a lower power mode.",
	cutnote.UnderVoltage: "Use a stronger supply or a shorter, thicker cable, or a lower power mode.",
	cutnote.OverVoltage:  "Check the supply's voltage, and try another supply.",
	cutnote.PowerLoss:    "If nobody cut the power, suspect the supply or its cable. Run again: a loss at the same load is a brown-out.",
	cutnote.Reboot:       "Find what restarted the board ('journalctl -b -1' may tell), and run again.",
	cutnote.Unknown:      "Run again with a serial console attached.",
}

// whyCut is for a run that "edgesoak resume" has explained.
func whyCut(s *summary.Summary) layout.Item {
	note := strings.TrimPrefix(s.VerdictNote, summary.EngineOnly+"; ")
	item := layout.Item{Tone: layout.Doubt, Text: capital(sentence(note)), Then: "Run it again. With --detach it goes on after you log out."}
	if s.Reset != nil {
		item.Then = resetAdvice[s.Reset.Cause]
		if s.Reset.Rejects() {
			item.Tone = layout.Bad
		}
	}
	return item
}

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
