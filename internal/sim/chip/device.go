package chip

import (
	"encoding/binary"
	"errors"
	"sync"
)

// ErrNoAck is what a bus reports when nothing answers.
var ErrNoAck = errors.New("remote I/O error")

// registerFile is what differs between the chips. Its methods are called with the device's lock held.
type registerFile interface {
	reset()
	store(register byte, value uint16)
	fetch(register byte, message []byte)
}

// device is a chip's side of the bus, and the faults that a test can give it.
type device struct {
	file registerFile

	mu                 sync.Mutex
	pointer            byte
	unplugged, stalled bool
	writes             int
}

// Write takes one I2C write message: a register pointer, and perhaps a value for it.
func (d *device) Write(message []byte) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.unplugged {
		return ErrNoAck
	}
	if len(message) > 0 {
		d.pointer = message[0]
	}
	if len(message) >= 3 {
		d.writes++
		d.file.store(d.pointer, binary.BigEndian.Uint16(message[1:]))
	}
	return nil
}

// Read answers one I2C read message with the register that was last pointed at, high byte first.
func (d *device) Read(message []byte) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.unplugged {
		return ErrNoAck
	}
	d.file.fetch(d.pointer, message)
	return nil
}

// BrownOut dips the chip's supply: every register resets, and the bus shows no error.
func (d *device) BrownOut() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.file.reset()
}

// Unplug takes the chip off the bus, or puts it back fresh from a reset.
func (d *device) Unplug(unplugged bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.unplugged = unplugged
	d.file.reset()
}

// Stall stops the converter while the registers go on answering, or lets it go on.
func (d *device) Stall(stalled bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stalled = stalled
}

// Writes counts the values that have been written to registers; setting the pointer is not one.
func (d *device) Writes() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.writes
}
