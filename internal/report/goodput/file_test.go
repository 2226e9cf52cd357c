package goodput

import (
	"strings"
	"testing"

	"edgesoak/internal/format/usertext"
)

func TestAFileThatCannotFitIsRefusedInWords(t *testing.T) {
	file := &usertext.File{Path: "w.csv", Text: strings.Repeat("1,200,20,64,true\n", 100_000)}
	if err := checkRoom(file, false, 20<<20); err != nil {
		t.Error(err)
	}
	if err := checkRoom(file, false, 10<<20); err == nil || !strings.Contains(err.Error(), "w.csv: needs about 14 MiB more memory, and 10 MiB are free") {
		t.Errorf("got %v", err)
	}
}
