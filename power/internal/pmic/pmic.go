// Package pmic adds up the rails that a Raspberry Pi 5's power chip measures.
package pmic

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"edgesoak/internal/sys/vcio"
	"edgesoak/power/internal/source"
)

// Chip is the power chip, as the firmware shows it.
type Chip struct {
	firmware *vcio.Firmware
	pace     source.Pace
	rails    int // the most that an answer has had
}

// Open reaches the firmware of the board under root.
func Open(root string, interval time.Duration) (*Chip, source.Info, error) {
	firmware, err := vcio.Open(root)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, source.Info{}, errors.New("there is no /dev/vcio; it needs a Raspberry Pi 5 with Raspberry Pi's own kernel")
	case errors.Is(err, fs.ErrPermission):
		path, _ := errors.AsType[*fs.PathError](err)
		return nil, source.Info{}, fmt.Errorf("no permission to use %s; %s", path.Path, source.AccessFix(path.Path))
	case err != nil:
		return nil, source.Info{}, err
	}
	return &Chip{firmware: firmware, pace: source.Pace{Period: interval}}, source.Info{
		Period: interval, Accuracy: "not stated", Partial: true,
		Notes: []string{"this is only a part of the board: it leaves out USB, HATs, NVMe, the fan and the regulators' losses"},
	}, nil
}

// Next reads every rail once.
func (c *Chip) Next(ctx context.Context) (source.Reading, error) {
	if err := c.pace.Wait(ctx); err != nil {
		return source.Empty(), err
	}
	r := source.Empty()
	answer, err := c.firmware.Ask("pmic_read_adc")
	if err != nil {
		return r, err
	}
	watts, rails, err := sum(string(answer))
	if c.rails = max(c.rails, rails); err == nil && rails < c.rails {
		err = fmt.Errorf("it has %d rails, where an earlier one had %d", rails, c.rails)
	}
	if err != nil {
		return r, source.Gapf(source.Garbage, "the firmware's answer cannot be used: %w", err)
	}
	// The rails are read one after another.
	r.At, r.Watts = r.At.Add(time.Since(r.At)/2), watts
	return r, nil
}

// sum pairs lines such as "VDD_CORE_A current(7)=1.5A" and "VDD_CORE_V volt(15)=0.9V"
// by name, since their numbers do not match. The input and the battery have no current.
func sum(answer string) (watts float64, rails int, err error) {
	var currents []string
	values := map[string]float64{}
	for line := range strings.Lines(strings.TrimSpace(answer)) {
		name, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		_, text, _ := strings.Cut(rest, "=")
		unit := name[strings.LastIndexByte(name, '_')+1:]
		text, hasUnit := strings.CutSuffix(text, unit)
		value, err := strconv.ParseFloat(text, 64)
		if _, repeated := values[name]; err != nil || !hasUnit || repeated || !(value >= 0 && value < 100) {
			return 0, 0, fmt.Errorf("%.60q is no reading of a rail", strings.TrimSpace(line))
		}
		values[name] = value
		if rail, ok := strings.CutSuffix(name, "_A"); ok {
			currents = append(currents, rail)
		}
	}
	for _, rail := range currents {
		volts, ok := values[rail+"_V"]
		if !ok {
			return 0, 0, fmt.Errorf("the rail %.30q has no voltage", rail)
		}
		watts += volts * values[rail+"_A"]
	}
	if len(currents) == 0 {
		return 0, 0, errors.New("it has no current")
	}
	return watts, len(currents), nil
}

// Close frees the firmware's mailbox.
func (c *Chip) Close() error { return c.firmware.Close() }
