package vcio

import (
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestTheMessageIsLaidOutAsVcgencmdsIs(t *testing.T) {
	if want := map[int]uintptr{64: 0xC0086400, 32: 0xC0046400}[strconv.IntSize]; request != want {
		t.Errorf("the ioctl is %#x, want %#x", request, want)
	}
	var f Firmware
	f.pack("a longer command")
	f.pack("get_rsts")
	want := "1c100000" + "00000000" + "80000300" + "00100000" + "00000000" + "00000000" + hex.EncodeToString([]byte("get_rsts"))
	if got := hex.EncodeToString(f.message[:]); len(f.message) != 4124 || strings.TrimRight(got, "0") != want {
		t.Errorf("got %d bytes, starting %.80s", len(f.message), got)
	}
	copy(f.message[24:], "throttled=0x50005\x00rest")
	if text, err := f.unpack("get_throttled"); string(text) != "throttled=0x50005" || err != nil {
		t.Errorf("got %q, %v", text, err)
	}
	f.message[20] = 1
	if _, err := f.unpack("get_throttled"); err == nil {
		t.Error("an error code passed for an answer")
	}
}

func TestAFileThatIsNoMailboxIsAnError(t *testing.T) {
	root := t.TempDir()
	if err := errors.Join(os.Mkdir(filepath.Join(root, "dev"), 0o755), os.WriteFile(filepath.Join(root, "dev/vcio"), nil, 0o644)); err != nil {
		t.Fatal(err)
	}
	f, err := Open(root)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	if _, err := f.Ask("get_throttled"); !errors.Is(err, syscall.ENOTTY) {
		t.Errorf("got %v", err)
	}
}
