package powerlog

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"edgesoak/board"
	"edgesoak/internal/format/usertext"
)

// anyEarlyLine looks for a format's line below whatever a logger printed as it started.
func anyEarlyLine(text string, is func(line string) bool) bool {
	seen := 0
	for line := range strings.Lines(text) {
		if is(line) {
			return true
		}
		if seen++; seen == 200 {
			break
		}
	}
	return false
}

// linesOf yields a format's lines with their numbers, and notes any others.
func (l *Log) linesOf(text string, is func(line string) bool) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		number, others, firstOther := 0, 0, 0
		for line := range strings.Lines(text) {
			switch number++; {
			case strings.TrimSpace(line) == "":
			case !is(line):
				others, firstOther = others+1, cmp.Or(firstOther, number)
			case !yield(number, line):
				return
			}
		}
		if others > 0 {
			l.note("lines that are no whole reading were left out: %d, from line %d on", others, firstOther)
		}
	}
}

// splFields returns the cells of a line such as "Time,03-17-2021 07:12:49.238,Watts,4.79,Volts,…", or nil.
func splFields(line string) []string {
	line = strings.TrimSpace(line)
	at := strings.IndexAny(line, ",;\t")
	if at < 0 || usertext.Fold(line[:at]) != "time" {
		return nil
	}
	for row, err := range usertext.Records(line, rune(line[at])) {
		if err == nil && len(row.Cells) >= 4 && usertext.Fold(row.Cells[2]) == "watts" && hasDigit(row.Cells[1]) {
			return row.Cells
		}
	}
	return nil
}

func isSPL(line string) bool { return splFields(line) != nil }

// readSPL reads the log of SPEC's PTDaemon, as MLPerf submissions hold it. Of
// an analyser with several channels it takes the sum, which comes first.
func (l *Log) readSPL(file *usertext.File, o Options) error {
	if o.Column != "" && usertext.Fold(o.Column) != "watts" {
		return l.errorf(0, "this is an MLPerf log, whose only power is Watts; leave --column out")
	}
	l.Meter.Name, l.Meter.Driver, l.Meter.Point = "Watts", "mlperf", "wall"
	top := &usertext.Table{Separator: ','}
	for line := range strings.Lines(file.Text) {
		if len(top.Sample) == sampleRows {
			break
		}
		if fields := splFields(line); fields != nil {
			top.Sample = append(top.Sample, usertext.Row{Cells: fields[3:]})
		}
	}
	values := numbersOf(top, 0)
	times := &clock{Log: l, numbers: values, knownOrder: true}
	var fields []string
	width := 0
	// A line that ends at the watts, where the first went on, was cut off inside them.
	whole := func(line string) bool {
		fields = splFields(line)
		width = cmp.Or(width, len(fields))
		return len(fields) > 4 || len(fields) == 4 && width == 4
	}
	for number := range l.linesOf(file.Text, whole) {
		watts, err := values.parse(fields[3], parseWatts)
		if err != nil {
			return l.errorf(number, "Watts: %w", err)
		}
		// The daemon writes -1 or -2 for a sample that failed.
		if watts == -1 || watts == -2 {
			watts = math.NaN()
		}
		r := reading{line: int32(number), watts: product(watts, 1)}
		if err := times.read(strings.TrimSpace(fields[1]), &r); err != nil {
			return err
		}
		if err := l.add(r); err != nil {
			return err
		}
	}
	return times.finish()
}

// isTegrastats asks for a number after RAM, which the header of a table made from such a log lacks.
func isTegrastats(line string) bool {
	_, rest, _ := strings.Cut(line, "RAM")
	used, rest, _ := strings.Cut(rest, "/")
	return isDigits(strings.TrimSpace(used)) && strings.Contains(rest, "MB") && strings.Contains(rest, "CPU") && strings.Contains(rest, "%")
}

// TegraRails returns the present power of each rail in a line. A rail is a name
// followed by "now/mean" in milliwatts; the mean is since the tool began, and is not used.
func TegraRails(line string) (rails []board.Rail, milliwatts map[string]float64) {
	milliwatts = map[string]float64{}
	fields := strings.Fields(line)
	for i := 1; i < len(fields); i++ {
		now, mean, _ := strings.Cut(strings.ReplaceAll(fields[i], "mW", ""), "/")
		mean, _, _ = strings.Cut(mean, "/")
		value, errNow := strconv.ParseUint(now, 10, 32)
		if _, errMean := strconv.ParseUint(mean, 10, 32); errNow == nil && errMean == nil && fields[i-1] != "NC" {
			rails, milliwatts[fields[i-1]] = append(rails, board.Rail{Label: fields[i-1]}), float64(value)
		}
	}
	return rails, milliwatts
}

func (l *Log) readTegrastats(file *usertext.File, o Options) error {
	var chosen []board.Rail
	times := &clock{Log: l, numbers: numbers{notation: usertext.DecimalPoint}, knownOrder: true}
	counted := false
	for number, line := range l.linesOf(file.Text, isTegrastats) {
		before, after, _ := strings.Cut(line, "RAM")
		before = strings.Trim(before, " \t\u00a0:-\"")
		rails, milliwatts := TegraRails(after)
		if chosen == nil {
			var err error
			if chosen, err = l.chooseRails(rails, o.Column, number); err != nil {
				return err
			}
			counted = before == ""
		}
		r := reading{line: int32(number)}
		for _, rail := range chosen {
			if value, ok := milliwatts[rail.Label]; ok {
				r.watts += value
			} else {
				r.watts = math.NaN()
			}
		}
		if r.watts *= 1e-3; counted {
			r.s = float64(len(l.readings)) * cmp.Or(o.Interval, time.Second).Seconds()
		} else if err := times.read(before, &r); err != nil {
			return err
		}
		if err := l.add(r); err != nil {
			return err
		}
	}
	if !counted {
		return times.finish()
	}
	if o.Interval == 0 {
		l.note("the lines have no times, so they were taken to be 1 s apart, as tegrastats logs by default; give another with --interval")
	}
	l.scale = timescale{unit: 1, counted: true}
	return nil
}

func (l *Log) chooseRails(rails []board.Rail, choice string, line int) ([]board.Rail, error) {
	if len(rails) == 0 {
		return nil, l.errorf(line, "this tegrastats log shows no power rail; on JetPack 4 and 5 they appear only under sudo")
	}
	chosen := board.TotalRails(rails)
	if choice != "" {
		chosen = slices.DeleteFunc(slices.Clone(rails), func(r board.Rail) bool { return !strings.EqualFold(r.Label, choice) })
	}
	if len(chosen) == 0 && choice != "" {
		return nil, l.errorf(line, "there is no rail %q; %s", choice, usertext.Suggest(choice, labels(rails)))
	}
	if len(chosen) == 0 {
		return nil, l.errorf(line, "no rails here are known to add up to the whole module; choose one with --column from %q", labels(rails))
	}
	if choice != "" {
		chosen = chosen[:1]
	}
	l.Meter.Name, l.Meter.Driver, l.Meter.Point = strings.Join(labels(chosen), " + "), "tegrastats", "board_rail"
	l.Meter.Partial = board.TotalRails(chosen) == nil
	return chosen, nil
}

func labels(rails []board.Rail) []string {
	var names []string
	for _, rail := range rails {
		names = append(names, rail.Label)
	}
	return names
}
