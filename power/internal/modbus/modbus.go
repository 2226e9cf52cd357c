// Package modbus reads meters that speak Modbus RTU. It can send one function,
// "read input registers", so nothing here can erase or calibrate a meter.
package modbus

import (
	"context"
	"encoding/binary"
	"time"

	"edgesoak/power/internal/serialport"
	"edgesoak/power/internal/source"
)

const (
	readInput    = 0x04
	exceptionBit = 0x80
	// anyUnit reaches a PZEM that is alone on its port, whatever its address.
	anyUnit      = 0xF8
	replyTimeout = 800 * time.Millisecond
	joulesPerWh  = 3600
)

func crc(data []byte) uint16 {
	sum := uint16(0xFFFF)
	for _, b := range data {
		sum ^= uint16(b)
		for range 8 {
			sum = sum>>1 ^ (sum&1)*0xA001
		}
	}
	return sum
}

func request(unit byte, first, count uint16) []byte {
	frame := []byte{unit, readInput, byte(first >> 8), byte(first), byte(count >> 8), byte(count)}
	return binary.LittleEndian.AppendUint16(frame, crc(frame))
}

// findReply looks for a whole reply anywhere in the bytes, which passes over
// noise and the echo that some RS-485 adapters give.
func findReply(pending []byte, unit byte, count uint16) (frame []byte, end int) {
	for at := range max(0, len(pending)-4) {
		rest := pending[at:]
		size := 5
		switch {
		case rest[0] != unit && unit != anyUnit:
			continue
		case rest[1] == readInput && uint16(rest[2]) == 2*count:
			size += int(rest[2])
		case rest[1] != readInput|exceptionBit:
			continue
		}
		if len(rest) >= size && crc(rest[:size]) == 0 {
			return rest[:size], at + size
		}
	}
	return nil, 0
}

// readRegisters returns the registers' bytes, two each, high byte first.
func readRegisters(ctx context.Context, w *serialport.Wire, unit byte, first, count uint16) ([]byte, error) {
	if err := w.Ask(string(request(unit, first, count))); err != nil {
		return nil, err
	}
	frame, err := w.Frame(ctx, replyTimeout, func(pending []byte) ([]byte, int) { return findReply(pending, unit, count) })
	if err != nil {
		return nil, err
	}
	if frame[1] != readInput {
		meaning := map[byte]string{1: " (bad function)", 2: " (bad register)", 3: " (bad data)", 4: " (device fault)"}[frame[2]]
		return nil, source.Gapf(source.Refused,
			"the meter answers a read of register 0x%04X with Modbus exception %d%s; check that the driver is this meter's",
			first, frame[2], meaning)
	}
	return frame[3 : len(frame)-2], nil
}

func checkMains(r source.Reading) (source.Reading, error) {
	// Both meters run on the mains that they measure, so they cannot truly report none.
	if r.Volts < 1 {
		return source.Empty(), source.Gapf(source.Invalid, "the meter reports no mains voltage")
	}
	return r, nil
}
