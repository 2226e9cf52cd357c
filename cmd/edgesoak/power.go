package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"edgesoak/internal/analysis/summary"
	"edgesoak/internal/format/human"
	"edgesoak/internal/format/usertext"
	"edgesoak/internal/ops/powerlog"
	"edgesoak/internal/record/derived"
)

func init() { verbs = append(verbs, powerVerb) }

type powerFlags struct {
	powerlog.Options
	from, to, run, name string
	json                bool
}

// powerResult is the summary's power object, with what --run found.
type powerResult struct {
	*summary.Power
	WindowS   float64            `json:"window_s"`
	Alignment *derived.Alignment `json:"alignment,omitempty"`
	Notes     []string           `json:"notes,omitempty"`
}

func powerVerb(*globals) *cobra.Command {
	var f powerFlags
	command := &cobra.Command{
		Use:   "power FILE",
		Short: "Give the energy of another logger's file, or align it to a run",
		Long: "Reads a CSV file with a time and a power column, MLPerf's spl.txt or a tegrastats log.\n" +
			"With --run it finds that run's sync markers in the log and adds the readings under the\n" +
			"run's derived/ folder, where reports use them as one more meter.",
		Example: "  edgesoak power wall.csv --from 07:15:00 --to 07:45:00\n  edgesoak power wall.csv --point wall --run runs/RUN_ID",
		Args:    takes(1, 1, "one FILE: a power log"),
		RunE: func(command *cobra.Command, args []string) error {
			return f.execute(args[0], command.OutOrStdout(), command.ErrOrStderr())
		},
	}
	flags := command.Flags()
	flags.StringVar(&f.Column, "column", "", "the `NAME` or number of the power column, or a tegrastats rail")
	flags.StringVar(&f.Unit, "unit", "", "the power's `UNIT`, whatever the file says: W, mW, uW or kW; for a current A, mA or uA")
	flags.Float64Var(&f.Volts, "volts", 0, "multiply a log of current by the supply's `VOLTS`")
	flags.StringVar(&f.VoltsColumn, "volts-column", "", "multiply a log of current by the column with this `NAME` or number")
	flags.StringVar(&f.VoltsUnit, "volts-unit", "", "the `UNIT` of that column: V or mV")
	flags.StringVar(&f.TimeColumn, "time-column", "", "the `NAME` or number of the time column")
	flags.StringVar(&f.TimeUnit, "time-unit", "", "the time's `UNIT`, whatever the file says: ns, us, ms, s, min, h, days, mm:ss or hh:mm")
	flags.StringVar(&f.Device, "device", "", "the `NAME` of one of several meters whose rows share the file")
	flags.StringVar(&f.from, "from", "", "start at `TIME`, in the file's own time")
	flags.StringVar(&f.to, "to", "", "end at `TIME`, in the file's own time")
	flags.StringVar(&f.Point, "point", "", "the `POINT` at which the meter sat: wall, dc_input, battery or board_rail")
	flags.BoolVar(&f.Averages, "averages", false, "each reading is the mean since the one before, not an instant")
	flags.BoolVar(&f.Holds, "holds", false, "each reading lasts until the next row, as in a log of changes")
	flags.Var((*durationFlag)(&f.MaxGap), "max-gap", "the longest time `D` between readings that is no gap (default three times the usual)")
	flags.Var((*durationFlag)(&f.Interval), "interval", "the time `D` between the lines of a tegrastats log that has no times (default 1s)")
	flags.StringVar(&f.run, "run", "", "align the log to the run in `DIR`")
	flags.StringVar(&f.name, "name", "", "the meter's `NAME` in that run (default the file's)")
	flags.BoolVar(&f.json, "json", false, "print the summary's power object")
	return command
}

func (f powerFlags) check() error {
	switch {
	case !slices.Contains([]string{"", "wall", "dc_input", "battery", "board_rail"}, f.Point):
		return fmt.Errorf("--point %q is not wall, dc_input, battery or board_rail", f.Point)
	case f.MaxGap < 0 || f.Interval < 0:
		return errors.New("--max-gap and --interval must be above 0")
	case f.name != "" && f.run == "":
		return errors.New("--name applies only with --run")
	}
	return nil
}

func (f powerFlags) execute(path string, stdout, stderr io.Writer) error {
	if err := f.check(); err != nil {
		return badInput(err)
	}
	log, err := powerlog.Read(path, f.Options)
	if err != nil {
		return badInput(err)
	}
	for _, note := range log.Notes {
		fmt.Fprintln(stderr, usertext.SafeLine("edgesoak: "+path+": "+note))
	}
	window, err := log.Window(f.from, f.to)
	if err != nil {
		return badInput(err)
	}
	result := powerResult{Notes: log.Notes}
	if f.run != "" {
		if result.Alignment, window, err = f.addToRun(log, window, stderr); err != nil {
			return err
		}
	}
	result.Power, result.WindowS = log.Power(window), summary.Round(window.Seconds())
	if f.json {
		encoder := json.NewEncoder(stdout)
		encoder.SetIndent("", "  ")
		err = encoder.Encode(result)
	} else {
		err = result.print(stdout, log, window)
	}
	if err != nil {
		return setupFailed(err)
	}
	return nil
}

func (f powerFlags) addToRun(log *powerlog.Log, within powerlog.Window, stderr io.Writer) (*derived.Alignment, powerlog.Window, error) {
	run, err := powerlog.OpenRun(f.run)
	if err != nil {
		return nil, within, badInput(err)
	}
	series, window, err := log.Align(run, within, f.name)
	if err != nil {
		return nil, within, badInput(err)
	}
	written, err := derived.Write(f.run, series)
	if err != nil {
		return nil, within, setupFailed(err)
	}
	fmt.Fprintln(stderr,
		usertext.SafeLine(fmt.Sprintf("edgesoak: added %s; 'edgesoak report %s' now shows the meter %s", written, f.run, series.Meter.Name)))
	return &series.Alignment, window, nil
}

func (r powerResult) print(w io.Writer, log *powerlog.Log, window powerlog.Window) error {
	var text []byte
	line := func(label, format string, args ...any) {
		text = fmt.Appendf(text, "%-12s %s\n", label, usertext.SafeLine(fmt.Sprintf(format, args...)))
	}
	watts := func(value float64) string { return human.Figure(value) + " W" }
	reading, meter, peak := "an instant", r.Meter, human.Optional(r.MaxW, watts)
	if log.Meter.Averages {
		reading = "a mean"
	}
	if log.Holds() {
		reading = "a held value about"
	}
	if r.Partial {
		meter += " (only a part of the board)"
	}
	if r.Clipped {
		peak = "at least " + peak + ": readings are clipped"
	}
	line("Meter", "%s, %s every %s", meter, reading, human.Duration(log.Meter.PeriodMS))
	line("Point", "%s", r.Point)
	line("Window", "%s (%s)", log.Describe(window), human.Duration(r.WindowS*1000))
	line("Coverage", "%s", human.Percent(r.Coverage))
	for _, cause := range slices.Sorted(maps.Keys(r.GapsS)) {
		line("Gap", "%s, %s", cause, human.Duration(r.GapsS[cause]*1000))
	}
	if r.MeanW != nil {
		line("Mean", "%s", watts(*r.MeanW))
	} else {
		line("Mean", "not given, as the energy is not")
	}
	if r.MaxW != nil {
		line("Peak", "%s", peak)
	}
	if r.EnergyJ != nil {
		line("Energy", "%s J (%s Wh)", human.Figure(*r.EnergyJ), human.Figure(*r.EnergyJ/3600))
	} else {
		line("Energy", "not given below a coverage of %s; %s", human.Percent(summary.MinCoverage), coverageAdvice(log, window))
	}
	if a := r.Alignment; a != nil {
		line("Offset", "%+.2f s", a.OffsetS)
		line("Drift", "%+.0f ± %.0f ppm", a.DriftPPM, a.DriftUncertaintyPPM)
		line("Uncertainty", "± %.2f s in each reading's time", a.UncertaintyS)
	}
	_, err := w.Write(text)
	return err
}

func coverageAdvice(log *powerlog.Log, window powerlog.Window) string {
	if whole := log.Whole(); window.Share(whole) < summary.MinCoverage {
		return "the log runs only from " + log.Describe(whole) + ", so keep --from and --to within that"
	}
	return "if the logger is meant to pause, raise --max-gap; if it writes a row only on a change, add --holds"
}
