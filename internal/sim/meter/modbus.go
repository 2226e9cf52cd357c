package meter

import (
	"encoding/binary"
	"math"
	"time"
)

// modbus is a unit at address 1 that answers reads of its input registers.
type modbus struct {
	registers func(values) []uint16
	// answersAnyUnit is true for a meter that also takes the address 0xF8.
	answersAnyUnit bool
}

func pzemRegisters(v values) []uint16 {
	registers := []uint16{uint16(math.Round(v.volts * 10))}
	for _, count := range []float64{math.Round(v.amps * 1000), math.Round(math.Abs(v.watts) * 10), v.joules / 3600} {
		registers = append(registers, uint16(uint32(count)), uint16(uint32(count)>>16))
	}
	return append(registers, 500, 60, 0) // 50 Hz, the power factor, no alarm
}

func sdmRegisters(v values) []uint16 {
	registers := make([]uint16, 0x4C)
	for register, value := range map[int]float64{
		0x00: v.volts, 0x06: v.amps, 0x0C: v.watts, 0x12: v.volts * v.amps, 0x46: 50, 0x48: math.Floor(v.joules/3600) / 1000,
	} {
		bits := math.Float32bits(float32(value))
		registers[register], registers[register+1] = uint16(bits>>16), uint16(bits)
	}
	return registers
}

func withCRC(frame []byte) []byte {
	crc := 0xFFFF
	for _, b := range frame {
		for bit := range 8 {
			if carry := (crc ^ int(b)>>bit) & 1; carry == 1 {
				crc = crc>>1 ^ 0xA001
			} else {
				crc >>= 1
			}
		}
	}
	return append(frame[:len(frame):len(frame)], byte(crc), byte(crc>>8))
}

func (m modbus) hear(input []byte, now values) ([]byte, int) {
	const size = 8
	if len(input) < size {
		return nil, 0
	}
	if string(withCRC(input[:size-2])) != string(input[:size]) {
		return nil, 1
	}
	unit, function := input[0], input[1]
	if unit != 1 && (unit != 0xF8 || !m.answersAnyUnit) {
		return nil, size
	}
	registers := m.registers(now)
	first, count := int(binary.BigEndian.Uint16(input[2:])), int(binary.BigEndian.Uint16(input[4:]))
	if function != 4 {
		return withCRC([]byte{unit, function | 0x80, 1}), size
	}
	if first+count > len(registers) {
		return withCRC([]byte{unit, function | 0x80, 2}), size
	}
	reply := []byte{unit, function, byte(2 * count)}
	for _, register := range registers[first : first+count] {
		reply = binary.BigEndian.AppendUint16(reply, register)
	}
	return withCRC(reply), size
}

func (modbus) update(values) []byte { return nil }

func (modbus) period() time.Duration { return time.Second }
