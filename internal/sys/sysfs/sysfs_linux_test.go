package sysfs_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"edgesoak/internal/sys/sysfs"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

// A pipe with a silent writer holds os.ReadFile for ever, as a zone that answers EAGAIN does.
func TestAFileThatIsNeverReadyFailsAtOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "temp")
	if err := syscall.Mkfifo(path, 0o644); err != nil {
		t.Fatal(err)
	}
	writer, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	if _, err := sysfs.Int(path); err == nil || errors.Is(err, sysfs.ErrNoAnswer) {
		t.Errorf("got %v, want the system's own error", err)
	}
}

func TestAnOpenFileFollowsItsContent(t *testing.T) {
	path := filepath.Join(t.TempDir(), "temp")
	write(t, path, "48500\n")
	file, err := sysfs.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for _, want := range []int64{48500, -256000, 7} {
		write(t, path, strconv.FormatInt(want, 10)+"\n")
		if got, err := file.Int(); got != want || err != nil {
			t.Errorf("got %d, %v; want %d", got, err, want)
		}
	}
	buf := make([]byte, 32)
	if allocations := testing.AllocsPerRun(10, func() { _, _ = file.Read(buf) }); allocations > 0 {
		t.Errorf("a read allocates %v times", allocations)
	}
	before := file.Unlinked()
	if err := os.Remove(path); err != nil || before || !file.Unlinked() {
		t.Errorf("unlinked before %v and after %v; %v", before, file.Unlinked(), err)
	}
}

func TestReadTakesWholeFilesUpToItsLimit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "conf")
	long := strings.Repeat("x", 1<<20)
	if write(t, path, long); sysfs.Text(path) != long {
		t.Error("1 MiB was not read whole")
	}
	write(t, path, long+"x")
	if _, err := sysfs.Read(path); err == nil {
		t.Error("more than 1 MiB was read")
	}
}

func TestGlobSortsByNumberAndTakesItsFolderLiterally(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "board[1]*")
	want := []string{dir + "/zone1", dir + "/zone2", dir + "/zone10"}
	for _, path := range want {
		if err := os.MkdirAll(path, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	if got := sysfs.Glob(dir, "zone*"); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func FuzzParseInt(f *testing.F) {
	for _, seed := range []string{"0\n", "-256000\n", " 12 \n", "", "-", "1.5", "<unknown>", "1 2", "99999999999999999999"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := sysfs.ParseInt([]byte(text))
		want, wantErr := strconv.ParseInt(strings.Trim(text, " \t\r\n\x00"), 10, 64)
		if err == nil && (wantErr != nil || got != want) {
			t.Errorf("%q gave %d; strconv gives %d, %v", text, got, want, wantErr)
		}
		if err != nil && wantErr == nil && !strings.Contains(text, "+") && -1<<62 < want && want < 1<<62 {
			t.Errorf("%q was refused", text)
		}
	})
}
