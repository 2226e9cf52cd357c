package ina

import (
	"fmt"

	"edgesoak/power/internal/source"
)

// Every check here only reads. Decoding one chip as another gives believable
// numbers, and writing one's settings to another can switch off its channels.

const (
	makerTI      = 0x5449
	makerSilergy = 0x190F
	reset219     = 0x399F
)

// otherChip names a chip that gives an ID, or returns "".
func (c *Chip) otherChip(maker, die uint16) string {
	switch {
	case maker == makerTI && die>>4 == 0x226:
		return `an INA226: use driver = "ina226"`
	case maker == makerTI && die>>4 == 0x227:
		return "an INA260: bind the kernel's ina2xx driver and use the hwmon driver"
	case maker == makerTI && die == 0x3220:
		return "an INA3221, probably the module's own monitor: use the hwmon driver"
	case maker == makerTI:
		return fmt.Sprintf("a Texas Instruments part with the die ID 0x%04X", die)
	case maker == makerSilergy:
		return `a Silergy look-alike of the INA226: use driver = "ina226" with maker_id = 0x190F`
	}
	// The newer monitors keep their IDs elsewhere.
	if maker, err := c.read(reg228Maker); err != nil || maker != makerTI {
		return ""
	}
	switch die, _ := c.read(reg228Die); die >> 4 {
	case 0x228, 0x238:
		return fmt.Sprintf(`an INA%X: use driver = "ina%[1]X"`, die>>4)
	default:
		return fmt.Sprintf("a relative of the INA228 with the die ID 0x%04X: bind the kernel's ina238 driver and use the hwmon driver", die)
	}
}

func (c *Chip) refuse(found string) error {
	return source.Gapf(source.Refused, "the chip at %s is not an %s, so nothing was written to it; it is %s", c.place(), c.Model.Name, found)
}

func identify226(c *Chip) error {
	id, err := c.readAll(regConfig, regMaker, regDie)
	if err != nil {
		return err
	}
	config, maker, die := id[0], id[1], id[2]
	if maker == makerTI && die>>4 == 0x226 {
		return nil
	}
	if c.MakerID != nil && int(maker) == *c.MakerID && maker != makerTI && config>>12 == 4 {
		return nil
	}
	if other := c.otherChip(maker, die); other != "" {
		return c.refuse(other)
	}
	if config == reset219 {
		return c.refuse(`probably an INA219: use driver = "ina219"`)
	}
	return c.refuse(fmt.Sprintf("a part with the maker ID 0x%04X and the die ID 0x%04X: "+
		"check the address, or accept a look-alike with maker_id = 0x%04[1]X", maker, die))
}

// identify219 goes by elimination, since that chip has no ID.
func identify219(c *Chip) error {
	r, err := c.readAll(regConfig, regShunt, regBus, regCurrent, regCal)
	if err != nil {
		return err
	}
	config, shunt, bus, current, cal := r[regConfig], int(int16(r[regShunt])), r[regBus], r[3], r[4]
	// An INA219 may fail these reads, which then count as no ID.
	maker, _ := c.read(regMaker)
	die, _ := c.read(regDie)
	if other := c.otherChip(maker, die); other != "" {
		return c.refuse(other)
	}
	if config == reset219 {
		return nil
	}
	_, fullScale := c.Model.scale(config)
	// Some program has changed the configuration, so the rest must be what an INA219 can hold.
	if config == 0 || config>>14 != 0 || bus&4 != 0 || float64(bus>>3)*c.Model.busLSB > 26.5 ||
		cal&1 != 0 || cal == 0 && current != 0 || max(shunt, -shunt) > fullScale {
		return c.refuse(fmt.Sprintf("a part whose registers no INA219 can hold (configuration 0x%04X): check the address and the driver", config))
	}
	return nil
}
