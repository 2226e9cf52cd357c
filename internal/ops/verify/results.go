package verify

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"edgesoak/internal/report"
	"edgesoak/internal/report/layout"
	"edgesoak/internal/sys/fileio"
	"edgesoak/trace"
)

// Results are written after the seal, so each has its checksum in a file beside it.

const pageFile = "report.html"

var (
	sumLine     = regexp.MustCompile(`(?m)^([0-9a-f]{64}) [ *]([^/\\\r\n]+)\r?$`)
	pageVerdict = regexp.MustCompile(`<h1>(ACCEPTED|REJECTED|INCONCLUSIVE|MEASURED)`)
)

// checkPage returns what is wrong with a sealed run's page.
func checkPage(dir string) []trace.Fault {
	if faults := changedPage(dir, runPage); len(faults) > 0 {
		return faults
	}
	return checkPageVerdict(dir)
}

// changedPage allows for a page that its user has made anew, with write.
func changedPage(dir string, write func(dir string, page io.Writer) error) []trace.Fault {
	return slices.DeleteFunc(changedFiles(dir, "."), func(f trace.Fault) bool { return f.File != pageFile || isRemade(dir, write) })
}

// changedFiles lists the files in one folder of dir that differ from their checksums.
func changedFiles(dir, folder string) (faults []trace.Fault) {
	lists, _ := fs.Glob(os.DirFS(filepath.Join(dir, folder)), "*"+fileio.SumsSuffix) // the pattern is sound
	for _, list := range lists {
		for _, line := range sumLine.FindAllSubmatch(readResult(filepath.Join(dir, folder, list)), -1) {
			name := filepath.ToSlash(filepath.Join(folder, string(line[2])))
			path := filepath.Join(dir, name)
			if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
				continue // a result may be removed, since it can be made again
			}
			switch digest, err := fileio.Hash(context.Background(), path); {
			case err != nil:
				faults = append(faults, trace.Fault{File: name, Kind: trace.FaultDamaged, Detail: "cannot be read: " + err.Error()})
			case digest.SHA256 == string(line[1]):
			case name == pageFile && !bytes.Contains(readResult(path), []byte("</html>")):
				faults = append(faults, trace.Fault{File: name, Kind: trace.FaultMissing, Detail: "is cut short"})
			default:
				detail := "was changed after edgesoak wrote it: it differs from its checksum in " + list
				faults = append(faults, trace.Fault{File: name, Kind: trace.FaultDamaged, Detail: detail})
			}
		}
	}
	return faults
}

// readResult returns nil for what is absent, is no regular file, or is too large to be ours.
func readResult(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxSummaryBytes {
		return nil
	}
	text, _ := os.ReadFile(path)
	return text
}

func runPage(dir string, page io.Writer) error {
	result, err := report.Read(dir, "html")
	if err != nil {
		return err
	}
	return result.Write(page, "html", layout.Screen{})
}

// isRemade reports whether the stored page is the one that "edgesoak report" writes now.
func isRemade(dir string, write func(dir string, page io.Writer) error) bool {
	var page bytes.Buffer
	return write(dir, &page) == nil && bytes.Equal(page.Bytes(), readResult(filepath.Join(dir, pageFile)))
}

// checkPageVerdict also covers a page with no checksum, as the first release wrote it.
func checkPageVerdict(dir string) []trace.Fault {
	var saved struct{ Verdict string }
	shown := pageVerdict.FindSubmatch(readResult(filepath.Join(dir, pageFile)))
	if shown == nil || json.Unmarshal(readResult(filepath.Join(dir, summaryFile)), &saved) != nil {
		return nil
	}
	if strings.EqualFold(string(shown[1]), saved.Verdict) || isRemade(dir, runPage) {
		return nil
	}
	detail := fmt.Sprintf("says %s, and %s says %q", shown[1], summaryFile, saved.Verdict)
	return []trace.Fault{{File: pageFile, Kind: trace.FaultDamaged, Detail: detail}}
}
