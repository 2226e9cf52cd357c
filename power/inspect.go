package power

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"edgesoak/board"
	"edgesoak/power/internal/source"
)

// Inspection is what [Inspect] saw.
type Inspection struct {
	// Watts, Volts and Amps are NaN where there is no usable value; Notes then say why.
	Watts, Volts, Amps float64
	Notes              []string
}

// Inspect takes one reading without writing to a chip or sending a setting to a
// meter. Its error, like that of [Open], names the meter and the likely fix.
func Inspect(ctx context.Context, c Config, o Options) (Inspection, error) {
	if err := c.Check(); err != nil {
		return Inspection{}, c.named(err)
	}
	d, _ := c.driver()
	ctx, cancel := context.WithTimeoutCause(ctx, 4*duration(c.Interval)+3*patience, errHung)
	defer cancel()
	var info source.Info
	done := make(chan answer, 1)
	go func() {
		var a answer
		a.Reading, info, a.err = d.peek(ctx, c, o.withDefaults())
		done <- a
	}()
	select {
	case <-ctx.Done():
		return Inspection{}, c.named(context.Cause(ctx))
	case a := <-done:
		if !source.Answered(a.err) {
			return Inspection{}, c.named(a.err)
		}
		if a = checkSign(a, cmp.Or(c.Point, d.point)); a.err != nil {
			a.Watts = source.Empty().Watts
		}
		return Inspection{Watts: tidy(a.Watts), Volts: tidy(a.Volts), Amps: tidy(a.Amps), Notes: notes(info, a)}, nil
	}
}

// OnBoard returns meters for the board's own rails: the module's total first,
// then each other rail alone. A board whose rails make no known total has only
// the single ones, and each of those describes itself as partial.
func OnBoard(b *board.Board) []Config {
	var configs []Config
	rails := slices.DeleteFunc(b.Rails(), func(r board.Rail) bool { return r.Label == "" })
	add := func(c Config) {
		c.Driver, c.Point = "hwmon", pointRail
		c.Name = strings.Map(func(r rune) rune {
			if notInName(r) {
				return '_'
			}
			return r
		}, c.Name)
		for slices.ContainsFunc(configs, func(earlier Config) bool { return earlier.Name == c.Name }) {
			c.Name += "_"
		}
		configs = append(configs, c)
	}
	total := board.TotalRails(rails)
	if len(total) == 1 {
		add(Config{Name: total[0].Label})
	} else if total != nil {
		add(Config{Name: "module_total"})
	}
	for _, r := range rails {
		if dir, err := filepath.Rel(b.Root(), r.Dir); err == nil && (len(total) != 1 || r != total[0]) {
			add(Config{Name: r.Label, Path: "/" + filepath.ToSlash(dir), Rails: []string{r.Label}})
		}
	}
	if b.Module() == "pi5" {
		configs = append(configs, Config{Name: "pmic", Driver: piDriver})
	}
	return configs
}
