package power

import (
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
)

func decode(t *testing.T, text string, into any) {
	t.Helper()
	if err := toml.NewDecoder(strings.NewReader(text)).DisallowUnknownFields().Decode(into); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
}

func TestCheckNamesTheKeyAtFault(t *testing.T) {
	const (
		ina  = `driver = "ina226"; bus = 0; address = 0x40; `
		pzem = `driver = "pzem004t"; port = "p"; `
		line = `driver = "line"; port = "p"; interval = "1s"; `
	)
	for text, key := range map[string]string{
		ina + `shunt_ohms = 0.01; max_amps = 8`: "",
		pzem + `address = 0xF8`:                 "",
		`driver = "hwmon"`:                      "",

		`name = "x"`:             "driver",
		`driver = "ina3221"`:     "driver",
		ina:                      "shunt_ohms",
		ina + `shunt_ohms = 0.0`: "shunt_ohms",
		ina + `shunt_ohms = nan`: "shunt_ohms",
		ina + `shunt_ohms = 10`:  "shunt_ohms",
		ina + `shunt_ohms = 0.0098; max_amps = 20`:                        "max_amps",
		ina + `shunt_ohms = 0.01; port = "p"`:                             "port",
		ina + `shunt_ohms = 0.01; baud = 0`:                               "baud",
		`driver = "ina219"; bus = 1; address = 40; shunt_ohms = 0.1`:      "address",
		`driver = "ina219"; bus = -1; address = 0x40; shunt_ohms = 0.1`:   "bus",
		`driver = "sdm120"`:                                               "port",
		pzem + `name = "a,b"`:                                             "name",
		pzem + `point = "mains"`:                                          "point",
		pzem + `interval = "100ms"`:                                       "interval",
		pzem + `interval = "1"`:                                           "interval",
		pzem + `stuck_after = "-1s"`:                                      "stuck_after",
		pzem + `baud = 14400`:                                             "baud",
		pzem + `parity = "mark"`:                                          "parity",
		pzem + `stop_bits = 3`:                                            "stop_bits",
		pzem + `address = 0`:                                              "address",
		`driver = "wattsup"; port = "p"; interval = "1.5s"`:               "interval",
		`driver = "wt310"; port = "p"; interval = "300ms"`:                "interval",
		`driver = "shelly"`:                                               "url",
		`driver = "shelly"; url = "plug.invalid"`:                         "url",
		`driver = "shelly"; url = "http://plug.invalid/relay/0"`:          "url",
		`driver = "tasmota"; url = "http://plug.invalid/?"`:               "url",
		`driver = "tasmota"; url = "http://plug.invalid#"`:                "url",
		`driver = "tasmota"; url = "http://plug.invalid"; user = "admin"`: "password_env",
		`driver = "pi5_pmic"; point = "dc_input"`:                         "point",
		`driver = "hwmon"; bus = 1`:                                       "address",
		`driver = "hwmon"; rails = ["VDD_IN", "vdd_in"]`:                  "rails",
		line + `pattern = '('`:                                            "pattern",
		line + `pattern = '(\d+)'`:                                        "pattern",
		line + `pattern = '(?P<power>\d+)'`:                               "pattern",
		line + `pattern = '(?P<watts>.)(?P<milliwatts>.)'`:                "pattern",
		line + `pattern = '(?P<watts>.)'; checksum = "crc"`:               "checksum",
		line + `pattern = '(?P<watts>.)'; invalid = [""]`:                 "invalid",
		line + `pattern = '(?P<watts>.)'; min_watts = nan`:                "min_watts",
		`driver = "line"; port = "p"; pattern = '(?P<watts>)'`:            "interval",
	} {
		var c Config
		decode(t, strings.ReplaceAll(text, "; ", "\n"), &c)
		err := c.Check()
		if fault, ok := errors.AsType[*KeyError](err); ok && fault.Key != key || !ok && (err != nil || key != "") {
			t.Errorf("%s: got %v, want a fault in %q", text, err, key)
		}
	}
}

func TestTheManualsExamplesAreValid(t *testing.T) {
	manual, err := os.ReadFile("../docs/power.md")
	if err != nil {
		t.Fatal(err)
	}
	shown := map[string]bool{}
	for _, block := range regexp.MustCompile("(?s)```toml\n(\\[\\[power.*?)```").FindAllSubmatch(manual, -1) {
		var plan struct{ Power []Config }
		decode(t, string(block[1]), &plan)
		for _, c := range plan.Power {
			if shown[c.Driver], shown[c.Pattern] = true, true; c.Check() != nil {
				t.Errorf("%s: %v", c.Name, c.Check())
			}
		}
	}
	for _, want := range []string{"ina226", "hwmon", "pzem004t", "wt310", smartPower3} {
		if !shown[want] {
			t.Errorf("no example shows %s", want)
		}
	}
}
