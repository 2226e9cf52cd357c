package batch

// These tests follow a unit through the end of a production line.

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/report/reporttest"
	"edgesoak/trace"
)

func atTheLine(t *testing.T, dir string, golden []string, want summary.Verdict, phrases ...string) {
	t.Helper()
	b, err := Read([]string{dir}, Options{Golden: golden, Within: UsualWithin})
	must(t, err)
	text := strings.Join(strings.Fields(written(t, b, "text")), " ")
	if says(t, text, phrases...); b.Verdict != want || want != summary.Accepted && strings.Contains(text, "Pass it on") {
		t.Errorf("got %s, want %s: %s", b.Verdict, want, text)
	}
}

func noCriteria(r *reporttest.Run) { r.Manifest.Test.Criteria = nil }

func TestAPlanWithNoCriteriaPassesNoUnitThatLosesWork(t *testing.T) {
	golden := goldenRuns(t, noCriteria, 20, 20)
	healthy, crashing, refusing := reporttest.Unit("SN1", 20), reporttest.Crashing("SN2", 20), reporttest.Unit("SN3", 20)
	refusing.Requests[3].Status, refusing.Requests[3].ErrorCode = trace.StatusError, trace.ErrorHTTP
	for _, run := range []*reporttest.Run{healthy, crashing, refusing} {
		noCriteria(run)
	}
	atTheLine(t, healthy.Write(t), golden, summary.Accepted, "The answers were not checked.")
	atTheLine(t, crashing.Write(t), golden, summary.Rejected, "Its server died")
	atTheLine(t, refusing.Write(t), golden, summary.Rejected, "It lost requests: 1 of 20 failed in B")

	if _, err := Read(golden, Options{Golden: []string{crashing.Write(t)}}); err == nil || !strings.Contains(err.Error(), "Its server died") {
		t.Errorf("a golden run whose server died: %v", err)
	}
}

func TestAUnitThatIsTestedAgainAtTheLineIsOneUnit(t *testing.T) {
	golden := goldenRuns(t, nil, 20, 20)
	dir := t.TempDir()
	put(t, dir, "SN7", "1-hot", func(r *reporttest.Run) { r.HotterC = 10 })
	put(t, dir, "SN7", "2-mended", nil)
	unit := filepath.Join(dir, "SN7")
	atTheLine(t, unit, golden, summary.Rejected, "0 of 1 accepted", "move this run out of the folder")
	must(t, os.RemoveAll(filepath.Join(unit, "1-hot")))
	atTheLine(t, unit, golden, summary.Accepted, "1 of 1 accepted")

	// A run with the wrong software was no test, so the one after flashing decides.
	put(t, dir, "SN7", "0-old-image", func(r *reporttest.Run) { r.Manifest.Config.Board.PowerMode = "7W" })
	atTheLine(t, unit, golden, summary.Accepted, "1 of 1 accepted")
}

func TestARunOfAnotherUnitInTheSeriesPassesNobody(t *testing.T) {
	golden := goldenRuns(t, nil, 20, 20)
	for host, want := range map[string]summary.Verdict{
		"SN1041": summary.Inconclusive, "sn1042": summary.Accepted, "SN01042": summary.Accepted, "jetson": summary.Accepted,
	} {
		dir := t.TempDir()
		reporttest.Unit(host, 20).WriteAt(t, filepath.Join(dir, "SN1042", "run"))
		atTheLine(t, dir, golden, want)
		if b, text := read(t, dir, "SN1042"); b.Verdict != want {
			t.Errorf("a run of %s: %s", host, text)
		}
	}
}

func TestAUnitWhoseServerNeverStartedIsNotSaidToHaveOtherSettings(t *testing.T) {
	run := reporttest.Unit("SN1", 20)
	run.NeverStart()
	run.HotterC = 20 // with no load, that is no test of its cooling
	atTheLine(t, run.Write(t), goldenRuns(t, nil, 20, 20), summary.Inconclusive, "SN1: inconclusive.")
}

func TestAUnitNearGoldenRunsThatDisagreeIsNotSentForRepair(t *testing.T) {
	golden := goldenRuns(t, nil, 14, 15, 18)
	atTheLine(t, reporttest.Unit("SN1", 18.5).Write(t), golden, summary.Inconclusive, "The golden runs disagree")
	atTheLine(t, reporttest.Unit("SN1", 22).Write(t), golden, summary.Rejected, "It is too slow")
}

func TestOnlyRunsThatAgreeAreAdvisedAsGolden(t *testing.T) {
	_, text := read(t, rack(t, 0, 3))
	says(t, text, "Keep these runs")
	_, text = read(t, rack(t, 0, 15))
	says(t, text, "not all alike enough")
}
