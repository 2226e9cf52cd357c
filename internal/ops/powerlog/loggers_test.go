package powerlog

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"
)

// rowsOf writes a header and n rows.
func rowsOf(header string, n int, row func(i int) string) string {
	var text strings.Builder
	if header != "" {
		text.WriteString(header + "\n")
	}
	for i := range n {
		text.WriteString(row(i) + "\n")
	}
	return text.String()
}

// Each log that is read holds 8 W for 30 s, unless it says otherwise.
func TestOtherLoggersFiles(t *testing.T) {
	steady := func(header, format string) string {
		return rowsOf(header, 31, func(i int) string { return fmt.Sprintf(format, i) })
	}
	overMidnight := func(header string, row func(day, second int) string) string {
		return rowsOf(header, 31, func(i int) string { return row((86385+i)/86400, (86385+i)%86400) })
	}
	clock := func(second int) string { return time.Unix(int64(second), 0).UTC().Format(time.TimeOnly) }
	gpus := steady("timestamp, index, power.draw [W]", "2025/11/20 08:00:%02[1]d.100, 0, 70.00 W\n2025/11/20 08:00:%02[1]d.103, 1, 8.00 W")
	history := "entity_id,state,last_changed\nsensor.rig_power,4,2025-11-20T08:00:00Z\nsensor.rig_power,40,2025-11-20T08:00:25Z\n" +
		"sensor.rig_power,10,2025-11-20T08:00:28Z\nsensor.rig_power,3,2025-11-20T08:00:30Z\n"
	jtop := steady("time,uptime,RAM,Power VDD_SOC,Power TOT,nvp model", "2025-11-20 08:00:%02[1]d.5,0:20:%02[1]d.1,0.4,900,8000,25W")
	poller := steady("", "198.51.100.7,17636256%02d,8.0,41")
	current, bare := steady("Timestamp(ms),Current(uA)", "%d000,1600000"), steady("", "20251120-08:00:%02d.000000,5000.0,1600.0")
	trials := func(header string) string {
		return rowsOf(header, 31, func(i int) string { return fmt.Sprint(i, ",3,", 100+2*i, ",8") })
	}
	const refused = -1
	for name, c := range map[string]struct {
		text   string
		o      Options
		joules float64
		says   string // in a note or the error; "" is for no note
	}{
		"minutes by the header":    {steady("Duration [mm:ss],W", "00:%02d,8"), Options{}, 240, ""},
		"hours by the header":      {steady("Time (hh:mm),W", "00:%02d,8"), Options{}, 240 * 60, ""},
		"minutes or hours":         {steady("Time,W", "00:%02d,8"), Options{}, refused, "--time-unit mm:ss"},
		"minutes by the flag":      {steady("Time,W", "75:%02d,8"), Options{TimeUnit: "mm:ss"}, 240, ""},
		"a likely time of day":     {steady("Time,W", "14:%02d,8"), Options{}, 240 * 60, "taken as hours and minutes"},
		"a time with a wrong unit": {steady("Time (s),W", "17636256%02d000,8"), Options{}, refused, "--time-unit"},
		"a unit by the flag":       {steady("Time (s),W", "%d000,8"), Options{TimeUnit: "ms"}, 240, ""},
		"a time of another name":   {steady("Sekunde,W", "%d,8"), Options{}, refused, "--time-column"},
		"a time by the flag":       {steady("Sekunde,W", "%d,8"), Options{TimeColumn: "sekunde"}, 240, "taken as seconds"},
		"day and month in doubt":   {steady("Time,W", "03/04/2025 08:00:%02d,8"), Options{}, 240, "month first"},

		"a serial date": {overMidnight("Date,Time,W", func(d, s int) string { return fmt.Sprint(45981+d, ",", clock(s), ",8") }),
			Options{}, 240, "taken as dates"},
		"a compact date": {overMidnight("Time,Date,W", func(d, s int) string { return fmt.Sprint(clock(s), ",", 20251120+d, ",8") }),
			Options{}, 240, "taken as dates"},
		"a part of a day": {overMidnight("Date,Time,W", func(d, s int) string { return fmt.Sprintf("%d,%.11f,8", 45981+d, float64(s)/86400) }),
			Options{}, 240, "in days"},

		"cut in the power":    {steady("s,mW", "%d,8000") + "31,80", Options{}, 240, "line 33 and what follows"},
		"cut in the exponent": {steady("s,mW", "%d,8.0E+03") + "31,8.0E", Options{}, 240, "line 33"},
		"cut in the unit":     {steady("s,power", "%d,8000 mW") + "31,8000", Options{}, 240, "line 33"},
		"cut in the time":     {steady("W,timestamp", "8,17636256%02d") + "8,17636", Options{}, 240, "line 33"},
		"no last line end":    {steady("s,W", "%d,8.0") + "31,2.0", Options{}, 245, ""},

		"two GPUs":             {gpus, Options{}, refused, `choose one with --device from ["0" "1"]`},
		"one of two GPUs":      {gpus, Options{Device: "1"}, 240, ""},
		"a GPU by --column":    {gpus, Options{Column: "1"}, 240, ""},
		"a GPU that is absent": {gpus, Options{Device: "2"}, refused, "--device"},
		"rows with a number":   {steady("Index,s,W", "%[1]d,%[1]d,8"), Options{}, 240, ""},
		"a meter far below": {rowsOf("s,meter,W", 60_000, func(i int) string { return fmt.Sprint(i, ",m", i/59_969, ",8") }),
			Options{}, refused, `["m0" "m1"]`},
		"that meter chosen": {rowsOf("s,meter,W", 60_000, func(i int) string { return fmt.Sprint(i, ",m", i/59_969, ",8") }),
			Options{Column: "m1"}, 240, ""},

		"Home Assistant":        {history, Options{}, 4*25 + 40*3 + 10*2, "holds until the next row"},
		"a plug that was away":  {strings.Replace(history, ",40,", ",unavailable,", 1), Options{}, math.NaN(), "holds"},
		"the wrong entity":      {strings.ReplaceAll(history, "power", "energy"), Options{}, refused, "does not hold power"},
		"changes only":          {"s,W\n0,4\n25,40\n28,10\n30,3\n", Options{Holds: true}, 240, ""},
		"changes, newest first": {"s,W\n30,3\n28,10\n25,40\n0,4\n", Options{Holds: true}, 240, ""},
		"held for too long":     {"s,W\n0,4\n25,40\n28,10\n30,3\n", Options{Holds: true, MaxGap: 10 * time.Second}, math.NaN(), ""},

		"jtop":                    {jtop, Options{}, 240, "taken as mW"},
		"one of jtop's rails":     {jtop, Options{Column: "Power VDD_SOC"}, 27, "taken as mW"},
		"a table of tegrastats":   {steady("Time (ms),RAM (MB),CPU (%),VDD_IN (mW)", "%d000,2100,12,8000"), Options{}, 240, ""},
		"no header":               {poller, Options{}, refused, `--column from 1 ("198.51.100.7"), 2 ("1763625600"), 3 ("8.0")`},
		"no header, by number":    {poller, Options{Column: "3"}, 240, "taken as watts"},
		"no header, with totals":  {poller + "Total,54672394065,248.0,1271\n", Options{Column: "3"}, 240, "line 32"},
		"a history with totals":   {history + "Total,57,\n", Options{}, 240, "line 6"},
		"no header, with spaces":  {steady("", "%d  8000"), Options{Column: "2", TimeColumn: "1", Unit: "mW", TimeUnit: "s"}, 240, ""},
		"no header, two plugs":    {steady("", "a,17636256%02[1]d,8\nb,17636256%02[1]d,9"), Options{Column: "3"}, refused, "--device"},
		"spaces":                  {steady("Date Time Power (mW)", "2025-11-20 08:00:%02d   8000"), Options{}, 240, ""},
		"volts and amps":          {steady("t_s voltage_V dp_V current_mA", "%d 5.000 0.6 1600.0"), Options{}, 240, "DC only"},
		"volts and amps of mains": {steady("s,Voltage (V),Current (A)", "%d,230,0.1"), Options{}, refused, "is mains"},

		"decimal commas":         {steady("Time (s),Current (mA),Power (mW)", "%d,0,1600,25,8000,000"), Options{}, 240, "joined in pairs"},
		"decimal commas in some": {steady("Time (s),Current (mA),Power (mW)", "%d,1600,8000,5"), Options{}, refused, "decimal commas"},
		"a decimal comma far below": {rowsOf("s\tW", 60_000, func(i int) string { return fmt.Sprint(i, "\t8") }) + "60000\t8,125\n",
			Options{}, refused, "ambiguous"},

		"a current and --volts":   {current, Options{Volts: 5}, 240, ""},
		"a current alone":         {current, Options{}, refused, "--volts"},
		"a current with no unit":  {steady("s,current", "%d,1.6"), Options{Volts: 5}, refused, "--unit"},
		"a power and --volts":     {steady("s,W", "%d,8"), Options{Volts: 5, Column: "W"}, refused, "column of the current"},
		"no header, mV and mA":    {bare, Options{Column: "3", Unit: "mA", VoltsColumn: "2", VoltsUnit: "mV"}, 240, ""},
		"no header, no volt unit": {bare, Options{Column: "3", Unit: "mA", VoltsColumn: "2"}, refused, "--volts-unit"},

		"trials by number":       {trials("t1,power_1,t2,power_2"), Options{Column: "power_2"}, 480, `those of "t2"`},
		"trials by letter":       {trials("time a,power a,time b,power b"), Options{Column: "power b"}, refused, "--time-column"},
		"trials of two lengths":  {trials("t1,power_1,t2,power_2") + strings.Repeat("99,1,,\n", 30), Options{Column: "4"}, 480, `"t2"`},
		"two devices, one clock": {steady("time,W", "08:00:%02[1]d,70\n08:00:%02[1]d,8"), Options{}, refused, "of 2 devices"},
		"two devices alike":      {steady("time,W", "08:00:%02[1]d.271,8\n08:00:%02[1]d.271,8"), Options{}, refused, "of 2 devices"},
		"a banner and a summary": {
			"Power is read once in a second.\n" + steady("Time  Idle  Watts", "08:00:%02d  97.5  8.00") +
				"---- ----\nSystem: 8.00 Watts on average in all\n",
			Options{}, 240, "line 35",
		},
		"a power column of words":  {steady("s,power.management,power.draw [W]", "%d,Enabled,8 W"), Options{}, 240, ""},
		"no value in any row":      {steady("s,power.draw [W]", "%d,[N/A]"), Options{}, refused, "has no readings"},
		"JSON":                     {steady("", `{"t": %d, "power": 8}`), Options{}, refused, "is JSON"},
		"a stray byte elsewhere":   {steady("s,W,Temp (\xb0C),place", "%d,8,40,K\xf6ln"), Options{}, 240, ""},
		"a stray byte in the unit": {steady("s,Power (\xb5W)", "%d,8000000"), Options{}, refused, "not UTF-8"},
		"a workbook":               {"PK\x03\x04\x00\x00a,b\n\xff,\x00c\n", Options{}, refused, "not UTF-8"},
		"cut inside quotes":        {steady("s,W", `"%d","8.0"`) + `"31","8`, Options{}, 240, "line 33"},

		"watts under mW":          {steady("s,Power (mW)", "%d,8.00"), Options{}, 0.24, "no board draws so little"},
		"the header overruled":    {steady("s,Power (mW)", "%d,8.00"), Options{Unit: "W"}, 240, ""},
		"milliwatts under W":      {steady("s,Power (W)", "%d,8000"), Options{}, 240_000, "no board draws so much"},
		"milliwatts with no unit": {steady("s,Power", "%d,8000"), Options{}, refused, "--unit"},
	} {
		t.Run(name, func(t *testing.T) {
			l, err := parseText(c.text, c.o)
			got, said := float64(refused), fmt.Sprint(err)
			if err == nil {
				got, said = joules(t, l, "", ""), strings.Join(l.Notes, "\n")
			}
			if math.Abs(got-c.joules) > 1e-4 || math.IsNaN(got) != math.IsNaN(c.joules) || !strings.Contains(said, c.says) ||
				c.says == "" && said != "" {
				t.Errorf("got %v J and %q; want %v J and %q", got, said, c.joules, c.says)
			}
		})
	}
}

func TestALongLogIsReadWhole(t *testing.T) {
	const rows = 100_001
	for _, newestFirst := range []bool{false, true} {
		text := rowsOf("timestamp,W", rows, func(i int) string {
			if newestFirst {
				i = rows - 1 - i
			}
			return fmt.Sprintf("%.1f,%.3f", 1763625600+float64(i)/10, 5+float64(i%1000)/1000)
		})
		l := mustParse(t, text, Options{})
		if got := joules(t, l, "", ""); math.Abs(got-54995) > 0.01 || l.Meter.PeriodMS != 100 {
			t.Errorf("got %v J from %+v", got, l.Meter)
		}
		_, err := parseText(text+"1763625700.0,5\n1763625700.1,lots\n1763625700.2,5\n", Options{})
		if !strings.Contains(fmt.Sprint(err), "wall.csv:100004:") {
			t.Errorf("got %v", err)
		}
	}
}
