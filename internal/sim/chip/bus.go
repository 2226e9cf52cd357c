package chip

import (
	"periph.io/x/conn/v3/i2c"
	"periph.io/x/conn/v3/physic"
)

// Monitor is a simulated chip of any kind.
type Monitor interface {
	Write(message []byte) error
	Read(message []byte) error
	BrownOut()
	Unplug(unplugged bool)
	Stall(stalled bool)
	Writes() int
}

// Bus is an I2C bus with chips on it, by address.
type Bus map[uint16]Monitor

// Open returns the bus whatever its number, as power.Options.OpenI2C would.
func (b Bus) Open(int) (i2c.BusCloser, error) { return b, nil }

// Tx writes and then reads, as one transaction.
func (b Bus) Tx(address uint16, write, read []byte) error {
	chip := b[address]
	if chip == nil {
		return ErrNoAck
	}
	if err := chip.Write(write); err != nil || len(read) == 0 {
		return err
	}
	return chip.Read(read)
}

// SetSpeed changes nothing.
func (Bus) SetSpeed(physic.Frequency) error { return nil }

// Close leaves the chips running, as closing a real bus does.
func (Bus) Close() error { return nil }

func (Bus) String() string { return "simulated I2C" }
