package meter

import (
	"bytes"
	"fmt"
	"time"
)

// wattsUp sends a record every so many seconds, once it has been told to.
type wattsUp struct{ every, seconds int }

func (w *wattsUp) hear(input []byte, _ values) ([]byte, int) {
	command, _, whole := bytes.Cut(input, []byte(";"))
	if !whole {
		return nil, 0
	}
	var reply []byte
	if _, err := fmt.Sscanf(string(command), "#L,W,3,E,,%d", &w.every); err == nil {
		reply = fmt.Appendf(nil, "#s,-,3,_,%d,2;\r\n", w.every)
	} else if string(command) == "#L,R,0" {
		w.every = 0
	}
	return reply, len(command) + 1
}

func (w *wattsUp) update(v values) []byte {
	if w.seconds++; w.every <= 0 || w.seconds%w.every != 0 {
		return nil
	}
	return fmt.Appendf(nil, "\r\n#d,-,18,%.0f,%.0f,%.0f,%d,_,_,_,_,_,_,_,_,_,60,_,_,600,%.0f;",
		v.watts*10, v.volts*10, v.amps*1000, int(v.joules/360), v.volts*v.amps*10)
}

func (*wattsUp) period() time.Duration { return time.Second }

// smartPower is a SmartPower 3 whose panel has logging on at 100 ms, with the load on its first output.
type smartPower struct{}

func (smartPower) hear(input []byte, _ values) ([]byte, int) { return nil, len(input) }

func (smartPower) update(v values) []byte {
	line := fmt.Appendf(nil, "%010d,20000,%04.0f,%05.0f,0,%05.0f,%04.0f,%05.0f,1,00,00005,0000,00000,0,00,",
		v.uptime.Milliseconds(), (v.watts+1)*50, (v.watts+1)*1000, v.volts*1000, v.amps*1000, v.watts*1000)
	var sum, xor byte
	for _, b := range line {
		sum += b
		xor ^= b
	}
	return fmt.Appendf(line, "%02x,%02x\r\n", -sum, xor)
}

func (smartPower) period() time.Duration { return 100 * time.Millisecond }
