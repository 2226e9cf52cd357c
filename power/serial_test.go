package power

import (
	"encoding/hex"
	"math"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	simmeter "edgesoak/internal/sim/meter"
	"edgesoak/power/internal/serialport"
)

// script plays a meter from fixed bytes: a reply to each known request, and
// under "" what it sends every second unasked. Bytes come one at a time.
func script(t *testing.T, replies map[string]string) Options {
	c := newCable()
	c.toHost = make(chan []byte, 4096)
	say := func(reply string) {
		for i := range len(reply) {
			_ = c.send(c.toHost, []byte{reply[i]})
		}
	}
	go func() {
		for second := time.Tick(time.Second); ; {
			select {
			case <-t.Context().Done():
				return
			case request := <-c.toMeter:
				say(replies[string(request)])
			case <-second:
				say(replies[""])
			}
		}
	}()
	o := bareOptions(t)
	o.openPort = func(serialport.Settings) (serialport.Port, error) { return hostEnd{c}, nil }
	return o
}

func raw(spaced string) string {
	bytes, err := hex.DecodeString(strings.ReplaceAll(spaced, " ", ""))
	if err != nil {
		panic(err)
	}
	return string(bytes)
}

func TestProtocolVectors(t *testing.T) {
	nan := math.NaN()
	askPZEM, capture := raw("01 04 00 00 00 0A 70 0D"), raw("01 04 14 08 C5 00 6C 00 00 00 F2 00 00 18 3D 00 00 01 F4 00 64 00 00 53 8E")
	pzem := func(reply string) map[string]string { return map[string]string{askPZEM: reply} }
	sdm := func(volts string) map[string]string {
		return map[string]string{
			raw("01 04 00 0C 00 02 B1 C8"): raw("01 04 04 41 14 CC CD 3B 29"),
			raw("01 04 00 00 00 02 71 CB"): raw(volts),
			raw("01 04 00 06 00 02 91 CA"): raw("01 84 02 C2 C1"),
			raw("01 04 00 48 00 02 F1 DD"): raw("01 04 04 43 B1 CC EE 6B 6B"),
		}
	}
	wt310 := func(values string) map[string]string {
		return map[string]string{"*IDN?\r\n": "YOKOGAWA,WT310E,C2XX00000,F1.01\r\n", ":NUM:NORM:VAL?\r\n": values + "\r\n"}
	}
	stream := func(text string) map[string]string { return map[string]string{"": text} }
	smartPower, smartPowerInput := serialConfig("smartpower3", "p"), serialConfig("smartpower3", "p")
	smartPower.Pattern = strings.Replace(smartPower3, "?P<tick>", "", 1)
	smartPowerInput.Pattern = `^\d+,(?P<millivolts>\d+),(?P<milliamps>\d+),(?P<milliwatts>\d+),`
	const smartPowerLine = "0094016085,19143,0055,01052,0,05011,0015,00075,1,00,00005,0000,00000,0,00,f8,14\r\n"
	polled := Config{
		Driver: "line", Port: "p", Interval: "1s", Poll: "P?\r", Terminator: "\r", Pattern: `P=(?P<watts>\S+) kW`,
		Scale: new(1000.0), Invalid: []string{"----"}, MaxWatts: new(100.0),
	}

	for name, v := range map[string]struct {
		config             Config
		replies            map[string]string
		status             string
		watts, volts, amps float64
	}{
		"PZEM capture": {serialConfig("pzem004t", "p"), pzem(capture), "ok", 24.2, 224.5, 0.108},
		"PZEM manual": {serialConfig("pzem004t", "p"),
			pzem(raw("01 04 14 08 98 03 E8 00 00 08 98 00 00 00 00 00 00 01 F4 00 64 00 00 63 CE")), "ok", 220, 220, 1},
		"PZEM high word": {serialConfig("pzem004t", "p"),
			pzem(raw("01 04 14 08 FC 00 C8 00 00 01 13 00 00 86 A0 00 01 01 F4 00 3C 00 00 87 D8")), "ok", 27.5, 230, 0.2},
		"PZEM any unit": {serialConfig("pzem004t", "p"), map[string]string{raw("F8 04 00 00 00 0A 64 64"): capture}, "ok", 24.2, 224.5, 0.108},
		"PZEM after noise": {serialConfig("pzem004t", "p"), pzem("\x00\xff" + askPZEM + capture[:9] + capture + "\x01"),
			"ok", 24.2, 224.5, 0.108},
		"SDM capture": {serialConfig("sdm120", "p"), sdm("01 04 04 43 67 AF 55 E2 10"), "ok", 9.3, 231.685, nan},
		"SDM manual":  {serialConfig("sdm120", "p"), sdm("01 04 04 43 66 33 34 1B 38"), "ok", 9.3, 230.2, nan},

		"WT310 manual":      {serialConfig("wt310", "p"), wt310("103.79E+00,1.0143E+00,105.27E+00"), "ok", 105.27, 103.79, 1.0143},
		"WT310 spaces":      {serialConfig("wt310", "p"), wt310(" 103.79E+00, 1.0143E+00, 105.27E+00"), "ok", 105.27, 103.79, 1.0143},
		"WT310 no data":     {serialConfig("wt310", "p"), wt310("103.79E+00,NAN,NAN"), "invalid", nan, 103.79, nan},
		"WT310 9.91E+37":    {serialConfig("wt310", "p"), wt310("103.79E+00,1.0143E+00,9.91E+37"), "invalid", nan, 103.79, 1.0143},
		"WT310 over":        {serialConfig("wt310", "p"), wt310("103.79E+00,INF,INF"), "clipped", nan, 103.79, nan},
		"WT310 9.9E+37":     {serialConfig("wt310", "p"), wt310("103.79E+00,9.9E+37,105.27E+00"), "clipped", 105.27, 103.79, nan},
		"WT310 in a change": {serialConfig("wt310", "p"), wt310("230.00E+00,200.00E-03,-27.100E+00"), "negative", -27.1, 230, 0.2},
		"GPM capture": {serialConfig("gpm8213", "p"), map[string]string{
			"*IDN?\r\n": "GWInstek,GPM-8213,GEX000000,V1.05\r\n", ":NUM:NORM:HEADER?\r\n": "Urms,Irms,P,S,fU,PF,Q,fI\r\n",
			":NUM:NORM:VAL?\r\n": "127.58E+00,240.02E-03,17.688E+00,30.622E+00,59.993E+00,0.5776E+00,24.997E+00,NAN\r\n",
		}, "ok", 17.688, 127.58, 0.24002},

		"Watts Up capture": {serialConfig("wattsup", "p"),
			stream("#d,-,18,972,2277,433,5,0,70035,5602,973,2280,435,972,2274,432,95,0,0,500,1020;\r\n"), "ok", 97.2, 227.7, 0.433},
		"Watts Up 16 fields": {serialConfig("wattsup", "p"),
			stream("#d,-,16,972,2277,433,5,0,70035,5602,973,2280,435,972,2274,432,95,0,0;\r\n"), "ok", 97.2, 227.7, 0.433},
		"Watts Up sparse": {serialConfig("wattsup", "p"),
			stream("\x00#h,-,18,W,V;\r\n#d,-,18,610,1186,545,45,_,_,_,610,_,_,_,_,_,94,_,_,_,_;"), "ok", 61, 118.6, 0.545},

		"SmartPower output": {smartPower, stream(smartPowerLine), "ok", 0.075, 5.011, 0.015},
		"SmartPower input":  {smartPowerInput, stream(smartPowerLine), "ok", 1.052, 19.143, 0.055},
		"polled line":       {polled, map[string]string{"P?\r": "P=0.0125 kW\r"}, "ok", 12.5, nan, nan},
		"invalid marker":    {polled, map[string]string{"P?\r": "P=---- kW\r"}, "invalid", nan, nan, nan},
		"beyond the bounds": {polled, map[string]string{"P?\r": "P=12.5 kW\r"}, "invalid", nan, nan, nan},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				recorded := record(t, mustOpen(t, v.config, script(t, v.replies)))
				time.Sleep(3500 * time.Millisecond)
				if recorded.stop(); len(recorded.rows) < 3 {
					t.Fatalf("rows: %+v", recorded.rows)
				}
				for _, row := range recorded.rows {
					wantRow(t, row, v.status, v.watts, v.volts, v.amps)
				}
			})
		})
	}

	for name, v := range map[string]struct {
		config  Config
		replies map[string]string
		says    string
	}{
		"exception":        {serialConfig("pzem004t", "p"), pzem(raw("01 84 02 C2 C1")), "exception 2 (bad register)"},
		"CRC high first":   {serialConfig("pzem004t", "p"), pzem(capture[:23] + "\x8E\x53"), "check the baud"},
		"no mains":         {serialConfig("pzem004t", "p"), nil, "no answer on p at 9600 baud"},
		"SDM silent":       {serialConfig("sdm120", "p"), nil, "A and B are not swapped"},
		"another analyser": {serialConfig("gpm8213", "p"), wt310(""), "which is no GPM-8213"},
		"other items": {serialConfig("gpm8213", "p"), map[string]string{
			"*IDN?\r\n": "GWINSTEK,GPM-8213,0,V1\n", ":NUM:NORM:HEADER?\r\n": "Urms,Irms,PF\n",
		}, "does not take"},
		"short record":  {serialConfig("wattsup", "p"), stream("#d,-,18,972,2277,433;"), "not a data record"},
		"2022 firmware": {smartPowerInput, stream("0094021085,19145,0055,01053,0,00004,0000,00000,0,00,100,12\r\n"), "fails its checksum"},
		"one digit off": {smartPowerInput, stream(strings.Replace(smartPowerLine, "01052", "01062", 1)), "fails its checksum"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				_, err := Open(t.Context(), v.config, script(t, v.replies))
				wantError(t, err, v.says)
			})
		})
	}
}

func TestALineThatMayHaveLostItsStartIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Each burst ends inside the next line, so the first that arrives is the tail of one.
		config := Config{Driver: "line", Port: "p", Interval: "1s", Lag: "400ms", Pattern: `^(?P<watts>[\d.]+)$`}
		options := script(t, map[string]string{"": "3.4\n12"})
		if seen, err := Inspect(t.Context(), config, options); err != nil || seen.Watts != 123.4 {
			t.Errorf("Inspect = %+v, %v", seen, err)
		}
		recorded := record(t, mustOpen(t, config, options))
		time.Sleep(1500 * time.Millisecond)
		recorded.stop()
		if row := recorded.rows[0]; row.Watts != 123.4 || math.Mod(row.ElapsedMS, 1000) != 600 {
			t.Errorf("got %+v, want 123.4 W, 400 ms before its arrival", row)
		}
	})
}

func TestOnlyHarmlessCommandsAreSent(t *testing.T) {
	const read = "Modbus reads"
	analyser := `\*IDN\?|:NUM:NORM:(HEADER|VAL)\?`
	for kind, allowed := range map[string]struct{ inspect, run string }{
		"pzem004t":    {read, read},
		"sdm120":      {read, read},
		"wattsup":     {"", `#L,W,3,E,,1;#L,R,0;`},
		"wt310":       {`(` + analyser + `)\r\n`, `(\*IDN\?|:(COMM|NUM|RATE|STAT)[^\r]*)\r\n`},
		"gpm8213":     {`(` + analyser + `)\r\n`, `(\*IDN\?|:(COMM|NUM)[^\r]*)\r\n`},
		"smartpower3": {"", ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, kind, steady(20))
			only := func(pattern, heard string) {
				if pattern == read { // frames of eight bytes, of which the second is the function
					for len(heard) >= 8 && heard[1] == 4 {
						heard = heard[8:]
					}
					pattern = ""
				}
				if !regexp.MustCompile(`^(` + pattern + `)*$`).MatchString(heard) {
					t.Errorf("%s was sent %q", kind, heard)
				}
			}
			seen, err := Inspect(t.Context(), r.config, r.options)
			if err != nil || !near(seen.Watts, 20, 0.1) && (!math.IsNaN(seen.Watts) || len(seen.Notes) == 0) {
				t.Errorf("%s: Inspect = %+v, %v", kind, seen, err)
			}
			only(allowed.inspect, r.serial.Heard())
			recorded := r.record(t)
			time.Sleep(5 * time.Second)
			recorded.stop()
			recorded.Close()
			synctest.Wait()
			only(allowed.run, r.serial.Heard())
		})
	}
}

func TestAFloodOfNoiseDoesNotFloodTheRecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := Config{Driver: "line", Port: "p", Interval: "1s", Pattern: `^(?P<watts>\d+) W$`}
		recorded := record(t, mustOpen(t, config, script(t, map[string]string{"": strings.Repeat("?\n", 500) + "20 W\n"})))
		time.Sleep(10*time.Second - time.Millisecond) // a reading that is due at the very end may or may not come
		if recorded.stop(); len(recorded.rows) > 20 || len(recorded.events) > 20 {
			t.Errorf("%d rows and %d events in 10 s", len(recorded.rows), len(recorded.events))
		}
	})
}

func TestAnAnalyserThatListsOtherItemsIsSetUpAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "gpm8213", steady(20))
		recorded := r.record(t)
		time.Sleep(2010 * time.Millisecond)
		// Between two polls it goes back to listing the voltage where the power was.
		r.serial.SetFault(simmeter.Silent)
		r.serial.SetFault(simmeter.Sound)
		time.Sleep(10 * time.Second)
		recorded.stop()
		if got := recorded.over(1, 10); !near(*got.MaxW, 20, 0.01) || got.GapsS["refused"] == 0 || recorded.over(5, 10).Coverage != 1 {
			t.Errorf("got %+v", got)
		}
	})
}

func TestAMeterThatResetsWhenItsPortOpensIsAskedAgain(t *testing.T) {
	polled := Config{Driver: "line", Port: "p", Interval: "1s", Poll: "P?\n", Pattern: `P=(?P<watts>\S+)`}
	started := Config{Driver: "line", Port: "p", Interval: "1s", Start: "GO\n", Pattern: `P=(?P<watts>\S+)`}
	for _, c := range []struct {
		config  Config
		banner  string
		inspect bool
	}{{polled, "", false}, {polled, "", true}, {polled, "boot\n", true}, {started, "", false}, {started, "rst:0x1\nboot\n", false}} {
		synctest.Test(t, func(t *testing.T) {
			wire, options := newCable(), bareOptions(t)
			options.openPort = func(serialport.Settings) (serialport.Port, error) { return hostEnd{wire}, nil }
			go func() {
				deafUntil, banner := time.Now().Add(1500*time.Millisecond), time.After(100*time.Millisecond)
				for {
					select {
					case <-t.Context().Done():
						return
					case <-banner:
						_ = wire.send(wire.toHost, []byte(c.banner))
					case <-wire.toMeter:
						if time.Now().After(deafUntil) {
							_ = wire.send(wire.toHost, []byte("P=12.5\nP=12.5\n"))
						}
					}
				}
			}()
			if !c.inspect {
				mustOpen(t, c.config, options)
			} else if seen, err := Inspect(t.Context(), c.config, options); err != nil || seen.Watts != 12.5 {
				t.Errorf("Inspect = %+v, %v", seen, err)
			}
		})
	}
}
