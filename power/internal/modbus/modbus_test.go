package modbus

import (
	"bytes"
	"encoding/binary"
	"testing"
)

func TestCRC(t *testing.T) {
	if got := crc([]byte("123456789")); got != 0x4B37 {
		t.Errorf("got %#x", got)
	}
}

func FuzzFindReply(f *testing.F) {
	reply := []byte{0x01, 0x04, 0x04, 0x41, 0x14, 0xCC, 0xCD, 0x3B, 0x29}
	f.Add(reply[:5])
	f.Add([]byte{0x01, 0x84, 0x02, 0xC2, 0xC1})
	f.Fuzz(func(t *testing.T, noise []byte) {
		pending := append(bytes.Clone(noise), reply...)
		frame, end := findReply(pending, 1, 2)
		if end == 0 || !bytes.HasSuffix(pending[:end], frame) {
			t.Fatalf("a reply after %x was lost", noise)
		}
		if body := frame[:len(frame)-2]; body[0] != 1 || crc(body) != binary.LittleEndian.Uint16(frame[len(body):]) {
			t.Fatalf("%x was taken for a reply", frame)
		}
	})
}
