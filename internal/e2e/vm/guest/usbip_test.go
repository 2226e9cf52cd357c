//go:build vm

package guest

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"edgesoak/internal/sim/chip"
)

// adapter is an i2c-tiny-usb device, served to the kernel over USB/IP. QEMU
// has no INA chips, and this way the kernel's own I2C core and i2c-dev lie
// between edgesoak and the simulated ones.
type adapter struct {
	chips        chip.Bus
	acknowledged bool
}

// plugAdapter makes /dev/i2c-0, until the test ends.
func plugAdapter(t *testing.T, chips chip.Bus) {
	t.Helper()
	load(t, "i2c-dev", "vhci-hcd", "i2c-tiny-usb")
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(ends[1])
	go (&adapter{chips: chips}).serve(os.NewFile(uintptr(ends[0]), "usbip"))
	const controller = "/sys/devices/platform/vhci_hcd.0/"
	write(t, controller+"attach", fmt.Sprintf("0 %d 1 2", ends[1])) // port, socket, device, full speed
	t.Cleanup(func() { write(t, controller+"detach", "0") })
	for start := time.Now(); unix.Access("/dev/i2c-0", unix.F_OK) != nil; time.Sleep(50 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("no /dev/i2c-0:\n" + shell(t, "dmesg | tail"))
		}
	}
}

func (a *adapter) serve(kernel io.ReadWriteCloser) {
	defer kernel.Close()
	const submit, replyOffset = 1, 2
	for {
		var request struct {
			Command, Sequence, Device, In, Endpoint, Flags, Length uint32
			_                                                      [12]byte
			Setup                                                  [8]byte
		}
		if binary.Read(kernel, binary.BigEndian, &request) != nil {
			return
		}
		reply := struct {
			Command, Sequence uint32
			_                 [12]byte
			Status, Length    int32
			_                 [20]byte
		}{Command: request.Command + replyOffset, Sequence: request.Sequence}
		var data []byte
		if request.Command == submit {
			data = make([]byte, request.Length)
			if request.In == 0 {
				if _, err := io.ReadFull(kernel, data); err != nil {
					return
				}
			}
			length, known := a.control(request.Setup, data)
			reply.Length, data = int32(length), data[:length*int(request.In)]
			if !known {
				reply.Status = -int32(unix.EPIPE)
			}
		}
		packet, _ := binary.Append(nil, binary.BigEndian, reply)
		if _, err := kernel.Write(append(packet, data...)); err != nil {
			return
		}
	}
}

var descriptors = map[byte][]byte{
	1: {18, 1, 0x10, 0x01, 0xff, 0, 0, 8, 0x03, 0x04, 0x31, 0xc6, 0, 1, 0, 0, 0, 1}, // the device, 0403:c631
	2: {9, 2, 18, 0, 1, 1, 0, 0x80, 10, 9, 4, 0, 0, 0, 0xff, 0, 0, 0},               // one interface with no endpoints
}

// control answers one control transfer, and returns how much of data it used.
func (a *adapter) control(setup [8]byte, data []byte) (length int, known bool) {
	const getDescriptor, getFunctions, getStatus, firstMessage = 6, 1, 3, 4
	vendor, reading, request := setup[0]&0x60 == 0x40, setup[0]&0x80 != 0, setup[1]
	switch {
	case !vendor && request == getDescriptor:
		return copy(data, descriptors[setup[3]]), descriptors[setup[3]] != nil
	case vendor && request == getFunctions:
		return copy(data, binary.LittleEndian.AppendUint32(nil, 0x0eff0009)), true
	case vendor && request == getStatus:
		return copy(data, map[bool][]byte{true: {1}, false: {2}}[a.acknowledged]), true
	case vendor && request >= firstMessage:
		target := a.chips[binary.LittleEndian.Uint16(setup[4:])]
		a.acknowledged = target != nil && (reading && target.Read(data) == nil || !reading && target.Write(data) == nil)
	}
	return len(data), true
}
