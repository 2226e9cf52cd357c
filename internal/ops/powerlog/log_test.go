package powerlog

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"edgesoak/internal/format/usertext"
	"edgesoak/trace"
)

func parseText(text string, o Options) (*Log, error) {
	return parse(usertext.Decode("wall.csv", text), trace.File{Name: "wall.csv"}, o)
}

func mustParse(t *testing.T, text string, o Options) *Log {
	t.Helper()
	l, err := parseText(text, o)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func joules(t *testing.T, l *Log, from, to string) float64 {
	t.Helper()
	w, err := l.Window(from, to)
	if err != nil {
		t.Fatal(err)
	}
	if power := l.Power(w); power.EnergyJ != nil {
		return *power.EnergyJ
	}
	return math.NaN()
}

// spelling is one way to write the readings (0 s, 10 W), (1, 10), (2, 30) and (4, 50), with the moments 0.5 s and 3 s.
type spelling struct{ text, from, to, column string }

const tegraLine = "RAM 2257/7620MB (lfb 4x4MB) SWAP 0/3810MB (cached 0MB) CPU [1%@729,0%@729,off,off] " +
	"EMC_FREQ 0%@2133 GR3D_FREQ 0%@[305] cpu@47.5C "

func spellings() map[string]spelling {
	rows := func(header, format string, times ...string) string {
		for i, watts := range []int{10, 10, 30, 50} {
			header += fmt.Sprintf("\n"+format, times[i], watts)
		}
		return header + "\n"
	}
	clock := func(layout string) (times []string) {
		// The log passes midnight, on a date whose day and month could be swapped.
		for _, s := range []time.Duration{0, 1, 2, 4} {
			times = append(times, time.Date(2025, 3, 4, 23, 59, 58, 0, time.FixedZone("", -5*3600-1800)).Add(s*time.Second).Format(layout))
		}
		return times
	}
	dated := func(layout string) spelling {
		return spelling{rows("Timestamp;Power (W)", "%s;%d", clock(layout)...), "23:59:58.5", "00:00:01", ""}
	}
	seconds := []string{"0", "1", "2", "4"}
	return map[string]spelling{
		"plain":        {rows("time,watts", "%s,%d", seconds...), "0.5", "3", ""},
		"milliseconds": {rows("elapsed_ms,power_mw", "%s,%d000", "0", "1000", "2000", "4000"), "500", "3s", ""},
		"split units":  {rows("elapsed m s,Power M W", "%s,%d000", "0", "1000", "2000", "4000"), "500", "3000", ""},
		"glued units": {rows("TimeMs,PowerMW,Voltage,Power Factor,Energy (Wh)", "%s,%d000,230,0.6,4", "0", "1000", "2000", "4000"),
			"500", "3000", ""},
		"kilowatts": {rows("t [s]\tP [kW]", "%s\t0.0%d0", seconds...), "0.5", "3", ""},
		"units in cells": {rows("timestamp, power.draw [W]", "%s, %d.00 W", clock("2006/01/02 15:04:05.000")...),
			"2025/03/04 23:59:58.500", "2025-03-05T00:00:01", ""},
		"units row": {rows("Time,Power\nms,mW", "%s,%d000", "0", "1000", "2000", "4000"), "500", "3000", ""},
		"epoch": {rows("timestamp,W", "%s,%d", "1741132798", "1741132799", "1741132800", "1741132802"), "1741132798.5",
			"2025-03-05T01:00:01+01:00", ""},
		"epoch ms": {rows("ts,W", "%s000,%d", "1741132798", "1741132799", "1741132800", "1741132802"), "1741132798500", "00:00:01", ""},
		"epoch ns": {rows("time,W", "%s000000000,%d", "1741132798", "1741132799", "1741132800", "1741132802"),
			"23:59:58.5", "00:00:01", ""},
		"serial dates": {rows("Date,W", "%s,%d", "45721", "45721.000011574074", "45721.000023148148", "45721.000046296296"),
			"2025-03-05 00:00:00.5", "00:00:03", ""},
		"ISO":           {rows("time,W", "%s,%d", clock(time.RFC3339)...), "2025-03-05T05:29:58.5Z", "2025-03-05 00:00:01", ""},
		"compact":       dated("20060102T150405"),
		"month first":   dated("1/2/2006 3:04:05 PM"),
		"day first":     dated("02/01/06 15:04:05"),
		"dotted":        dated("02.01.2006 15:04:05,000"),
		"month by name": dated("2-Jan-2006 15:04:05"),
		"date's own":    dated("Mon Jan _2 15:04:05 UTC 2006"),
		"time of day":   dated("15:04:05"),
		"no hours":      {rows("time,W", "%s,%d", "59:58.0", "59:59.0", "00:00.0", "00:02.0"), "59:58.5", "60:01.0", ""},
		"date apart": {rows("No,Date,Time,Active Power", "7,%s,%d", clock("2006-01-02,15:04:05")...),
			"2025-03-04 23:59:58.5", "00:00:01", ""},
		"newest first":   {"s,W\n4,50\n2,30\n1,10\n0,10\n", "0.5", "3", ""},
		"a chosen one":   {rows("s,CPU (W),Wall (W)", "%s,1,%d", seconds...), "0.5", "3", "wall (w)"},
		"by number":      {rows("s,a,b", "%s,1,%d", seconds...), "0.5", "3", "3"},
		"meters in turn": {rows("elapsed_ms,meter,watts,status", "%[1]s000,dc,1,ok\n%[1]s000,wall,%[2]d,ok", seconds...), "500", "3000", "wall"},
		"a spreadsheet's": {"\ufeffBench log;;\r\n\r\nZeit [s];Leistung [W];\r\n0,0;10,0;\r\n" +
			"1,0;10,0;\r\n\r\n2,0;30,0;\r\n4,0;50,0;\r\nSumme;100,0;\r\n", "0.5", "3", ""},
		"cut off": {rows("s,W,V", "%s,%d,230", seconds...) + "5,2", "0.5", "3", ""},
		"MLPerf": {rows("", "Time,%s,Watts,%d.000000,Volts,227.0,Amps,0.2,PF,0.5,Mark,testing,Ch1,Watts,1.0",
			clock("01-02-2006 15:04:05.000")...) + "Time,03-05-2025 00:00:03.000,Watts,1", "03-04-2025 23:59:58.500", "03-05-2025 00:00:01.000", ""},
		"Orin Nano": {rows("",
			"%s "+strings.ReplaceAll(tegraLine, "%", "%%")+"VDD_IN %d000mW/4000mW VDD_CPU_GPU_CV 500mW/500mW VDD_SOC 900mW/900mW",
			clock("01-02-2006 15:04:05")...), "23:59:58.5", "00:00:01", ""},
	}
}

func TestEverySpellingGivesTheSameEnergy(t *testing.T) {
	for name, s := range spellings() {
		t.Run(name, func(t *testing.T) {
			for averages, want := range map[bool][2]float64{false: {110, 60}, true: {140, 85}} {
				l := mustParse(t, s.text, Options{Column: s.column, Averages: averages})
				if got := [2]float64{joules(t, l, "", ""), joules(t, l, s.from, s.to)}; !(math.Abs(got[0]-want[0])+math.Abs(got[1]-want[1]) < 1e-3) {
					t.Errorf("averages %v: got %v J, want %v", averages, got, want)
				}
			}
		})
	}
}

func TestTegrastatsGivesTheModulesTotal(t *testing.T) {
	for _, c := range []struct {
		rails, column string
		watts         float64
		partial       bool
	}{
		{"IRAM 0/252kB(lfb 252kB) POM_5V_IN 3000/2000 POM_5V_GPU 200/100 POM_5V_CPU 1000/900", "", 3, false},
		{"VDD_GPU_SOC 5139mW/1mW VDD_CPU_CV 3268mW/1mW VIN_SYS_5V0 5500mW/1mW NC 0mW/0mW VDDQ_VDD2_1V8AO 800mW/1mW", "", 13.907, false},
		{"GPU 1900/1 CPU 1520/1 SOC 2280/1 CV 0/0 VDDRQ 380/1 SYS5V 2000/1", "", 8.08, false},
		{"VDD_GPU 5145mW/1mW/9mW VDD_CPU_SOC_MSS 5937mW/1mW/9mW VIN_SYS_5V0 4939mW/1mW/9mW VIN 24000mW/1mW/9mW", "", 24, false},
		{"VDD_IN 5000mW/1mW VDD_SOC 1400mW/1mW", "vdd_soc", 1.4, true},
	} {
		l := mustParse(t, strings.Repeat(tegraLine+c.rails+"\n", 5), Options{Column: c.column, Interval: 500 * time.Millisecond})
		if got := joules(t, l, "", ""); math.Abs(got-2*c.watts) > 1e-6 || l.Meter.Partial != c.partial || l.Meter.Point != "board_rail" {
			t.Errorf("%s: got %v J from %+v, want 2 s of %v W", c.rails, got, l.Meter, c.watts)
		}
	}
}

func TestReadingsThatShareASecondAreSpreadOverIt(t *testing.T) {
	text := "time,W\n"
	for tenth := 7; tenth <= 43; tenth++ {
		text += fmt.Sprintf("10:00:%02d,%d\n", tenth/10, tenth)
	}
	// The power is 10 W for each second, from 0.7 s to 4.3 s.
	if got := joules(t, mustParse(t, text, Options{}), "", ""); math.Abs(got-5*(4.3*4.3-0.7*0.7)) > 1e-6 {
		t.Errorf("got %v J", got)
	}
}

func TestAHoleOrAMarkIsANamedGap(t *testing.T) {
	for cell, gap := range map[string]string{
		"": "invalid", "NaN": "invalid", "9.91E+37": "invalid", "9.9E+37": "clipped", "OL": "clipped",
		"#DIV/0!": "invalid", "-27.1": "negative", "hole": "missing",
	} {
		text := "s,W\n"
		for s := range 41 {
			if s < 10 || s >= 20 {
				text += fmt.Sprintf("%d,20\n", s)
			} else if cell != "hole" {
				text += fmt.Sprintf("%d,%s\n", s, cell)
			}
		}
		l := mustParse(t, text, Options{})
		if got := l.Power(Window{0, 40}); got.EnergyJ != nil || got.Coverage != 0.75 || got.GapsS[gap] != 10 || got.MeanW != nil {
			t.Errorf("%q: got %+v, want 10 s of %s", cell, got, gap)
		}
		if got := joules(t, mustParse(t, text, Options{MaxGap: time.Minute}), "", ""); got == 800 != (cell == "hole") {
			t.Errorf("%q: got %v J with a longer gap allowed", cell, got)
		}
	}
}

func TestABadLogNamesItsPlaceAndTheFix(t *testing.T) {
	for _, c := range []struct{ text, column, from, says string }{
		{"", "", "", "wall.csv: is empty"},
		{"s,W\n", "", "", "wall.csv:1: there are no readings"},
		{"s,W\n0,1\n", "", "", "two different times"},
		{"s,V\n0,1\n1,1\n", "", "", "choose one with --column"},
		{"s,Power (dBm)\n0,30\n1,30\n", "", "", "no column is named for power"},
		{"s,Power (kVA)\n0,1\n1,1\n", "", "", "no column is named for power"},
		{"s,Power %\n0,80\n1,80\n", "2", "", "does not hold power"},
		{"n,W\n0,1\n1,1\n", "", "", "no column holds the time"},
		{"s,a (W),b (W)\n0,1,1\n1,1,1\n", "", "", `several columns hold power; choose one with --column from ["a (W)" "b (W)"]`},
		{"s,watts\n0,1\n1,1\n", "wats", "", `did you mean "watts"?`},
		{"s,W,Energy (Wh)\n0,1,1\n1,1,1\n", "3", "", "does not hold power"},
		{"s,meter,W\n0,a,1\n0,b,9\n1,a,1\n", "", "", "names several meters"},
		{"s,power\n0,5200\n1,5300\n", "", "", "may be W or mW"},
		{"s,W\n0,1\n1,lots\n2,1\n", "", "", `wall.csv:3: column "W": "lots" is not a number`},
		{"s,W\n0,1\nsoon,1\n2,1\n", "", "", `wall.csv:3: the time "soon"`},
		{"s,W\n0,1\n5,1\n2,1\n", "", "", "wall.csv:4: the time goes back by 3 s"},
		{"time,W\n02:59:59,1\n02:00:00,1\n02:00:01,1\n", "", "", "wall.csv:3: the time goes back by 3599 s"},
		{"time,W\n13/01/2025 10:00:00,1\n01/13/2025 10:00:01,1\n", "", "", "wall.csv:3:"},
		{"time,W\n0.5,1\n0.50001157,1\n", "", "", "days or seconds"},
		{tegraLine + "\n", "", "", "only under sudo"},
		{"s,W\n0,1\n1,1\n", "", "7", "wall.csv runs from 0 to 1"},
		{"s,W\n0,1\n1,1\n", "", "2025-01-01 10:00", `--from "2025-01-01 10:00" is not a time`},
	} {
		l, err := parseText(c.text, Options{Column: c.column})
		if err == nil {
			_, err = l.Window(c.from, "")
		}
		if err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%q: got %v, want %q", c.text, err, c.says)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, s := range spellings() {
		f.Add(s.text, s.column, s.from)
	}
	for _, text := range []string{
		"t voltage_V current_A\n0 5 1\n1 5 1\n2 5", "Time (s),Power (mW)\n0,0,800,5\n1,0,800,5\n2,0,8",
		"a,1763625600,8\nb,1763625600,9\na,1763625601,8\n",
		"entity_id,state,last_changed\np,4,2025-11-20T08:00:00Z\np,5,2025-11-20T08:10:00Z\n", "Date,Time (mm:ss),W\n45981,0.5,1\n45981,0.6,1\n",
	} {
		f.Add(text, "", "")
		f.Add(text, "3", "")
	}
	f.Fuzz(func(t *testing.T, text, column, from string) {
		l, err := parseText(text, Options{Column: column})
		if err != nil {
			return
		}
		w, err := l.Window(from, "")
		if err != nil {
			return
		}
		if got := l.Power(w); !(got.Coverage >= 0 && got.Coverage <= 1) ||
			got.MeanW != nil && *got.MeanW > *got.MaxW+1e-5*(1+math.Abs(*got.MaxW)) {
			t.Errorf("got %+v", got)
		}
	})
}

func TestACellInAnotherEncodingIsToldHowToSave(t *testing.T) {
	for _, text := range []string{
		"time,power\n0,5 \xb5W\n1,5 \xb5W\n2,5 \xb5W\n",
		"time;power (mW)\n0;5\xa0500\n1;5\xa0500\n2;5\xa0500\n",
		strings.Join(strings.Split("time,power\n0,5.5\n1,5.5\n2,5.5\n", ""), "\x00"), // UTF-16 with no mark
	} {
		if _, err := parseText(text, Options{}); err == nil || !strings.Contains(err.Error(), "save the file as UTF-8") {
			t.Errorf("%q: %v", text, err)
		}
	}
}
