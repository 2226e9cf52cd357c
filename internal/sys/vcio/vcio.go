// Package vcio sends commands to a Raspberry Pi's firmware, as vcgencmd does.
package vcio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

const (
	tagCommand = 0x00030080
	textBytes  = 4096
	// A message is six words, the text, and a closing word.
	textStart    = 6 * 4
	messageBytes = textStart + textBytes + 4
)

// Firmware is an open mailbox. One goroutine at a time may use it.
type Firmware struct {
	file    *os.File
	standIn bool
	message [messageBytes]byte
}

// Open opens the mailbox under root. In a tree that stands in for a board,
// dev/vcio is a folder, with each command's answer in a file of that name.
func Open(root string) (*Firmware, error) {
	file, err := os.Open(filepath.Join(root, "dev/vcio_gencmd"))
	if err != nil {
		first := err
		if file, err = os.Open(filepath.Join(root, "dev/vcio")); errors.Is(err, fs.ErrNotExist) && !errors.Is(first, fs.ErrNotExist) {
			err = first
		}
	}
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return nil, err
	}
	return &Firmware{file: file, standIn: info.IsDir()}, nil
}

// Ask sends a command such as "get_throttled", and returns the answer, which is
// valid until the next call. It blocks until the firmware has answered.
func (f *Firmware) Ask(command string) ([]byte, error) {
	if f.standIn {
		return os.ReadFile(filepath.Join(f.file.Name(), command))
	}
	f.pack(command)
	if err := f.exchange(); err != nil {
		return nil, fmt.Errorf("%s: %s: %w", f.file.Name(), command, err)
	}
	return f.unpack(command)
}

func (f *Firmware) pack(command string) {
	clear(f.message[:])
	for i, word := range [...]uint32{messageBytes, 0, tagCommand, textBytes} {
		binary.LittleEndian.PutUint32(f.message[4*i:], word)
	}
	copy(f.message[textStart:textStart+textBytes-1], command)
}

func (f *Firmware) unpack(command string) ([]byte, error) {
	text, _, _ := bytes.Cut(f.message[textStart:], []byte{0})
	if code := binary.LittleEndian.Uint32(f.message[5*4:]); code != 0 {
		return nil, fmt.Errorf("the firmware refuses %s with error %d: %.80q", command, int32(code), text)
	}
	return text, nil
}

// Close closes the mailbox.
func (f *Firmware) Close() error { return f.file.Close() }
