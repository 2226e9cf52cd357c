package thermal

import (
	"math"
	"path/filepath"
	"strconv"
	"time"

	"edgesoak/internal/sys/sysfs"
)

const (
	batteryDir = "sys/class/power_supply/BAT0/"
	// RoomFile is where a user may write another temperature for the room, in °C, while the board runs.
	RoomFile = "sim/room_c"
	// RoomProbe reads the room as a 1-Wire probe does, in thousandths of a degree.
	RoomProbe = "sim/room_probe"
	// Three lithium cells.
	fullVolts, emptyVolts = 12.6, 9.9
)

// battery feeds the board until its energy is used up.
type battery struct {
	fullWh, leftWh float64
	lasted         time.Duration
	flat           chan time.Duration
}

func (b *battery) volts() float64 { return emptyVolts + (fullVolts-emptyVolts)*b.leftWh/b.fullWh }

// drain takes a step's energy. The last step counts only as far as the energy reached.
func (b *battery) drain(watts float64, step time.Duration) {
	usedWh := watts * step.Hours()
	switch {
	case b.leftWh == 0:
	case usedWh < b.leftWh:
		b.leftWh, b.lasted = b.leftWh-usedWh, b.lasted+step
	default:
		b.flat <- b.lasted + time.Duration(float64(step)*b.leftWh/usedWh)
		b.leftWh = 0
	}
}

var batteryFiles = map[string]string{
	batteryDir + "type":                "Battery",
	batteryDir + "status":              "Discharging",
	"sys/class/power_supply/AC/type":   "Mains",
	"sys/class/power_supply/AC/online": "0",
}

// batteryReadings are in millionths. A discharge is negative, as the kernel's documents ask.
var batteryReadings = []reading{
	{batteryDir + "voltage_now", 0, func(b *Board) float64 { return 1e6 * b.battery.volts() }},
	{batteryDir + "current_now", 0, func(b *Board) float64 { return -1e6 * b.Watts() / b.battery.volts() }},
	{batteryDir + "energy_now", 0, func(b *Board) float64 { return 1e6 * b.battery.leftWh }},
}

// Flat tells once how long the battery lasted, when it is empty. It never does for a board without one.
func (b *Board) Flat() <-chan time.Duration { return b.battery.flat }

func (b *Board) readRoom() {
	if celsius, err := strconv.ParseFloat(sysfs.Text(filepath.Join(b.root, RoomFile)), 64); err == nil && math.Abs(celsius) <= 100 {
		b.options.AmbientC = celsius
	}
}
