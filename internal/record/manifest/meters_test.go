package manifest

import (
	"encoding/json"
	"errors"
	"testing"

	"edgesoak/trace"
)

func TestMetersEnterTheConfigAsFormat1HadThem(t *testing.T) {
	rail := func(periodMS float64) trace.Meter {
		return trace.Meter{Name: "VDD_IN", Driver: "hwmon", Point: "board_rail", PeriodMS: periodMS, FilterMS: 430}
	}
	for want, meter := range map[string]trace.Meter{
		`[{"name":"VDD_IN","driver":"hwmon","point":"board_rail","period_ms":430,"averages":true}]`:   rail(100),
		`[{"name":"VDD_IN","driver":"hwmon","point":"board_rail","period_ms":1000,"averages":false}]`: rail(1000),
		`[]`: {Name: "pmic", Driver: "pi5_pmic", PeriodMS: 250},
	} {
		meters := []trace.Meter{meter}
		m := Manifest{Channels: Channels{Meters: meters}, Config: Config{Meters: meters}}
		err := errors.Join(m.Stamp(), m.Stamp())
		if got, _ := json.Marshal(m.Config.Meters); string(got) != want || err != nil || m.Channels.Meters[0].PeriodMS != meter.PeriodMS {
			t.Errorf("got %s beside %+v, and %v; want %s", got, m.Channels.Meters, err, want)
		}
	}
	if len(metersInConfig([]trace.Meter{{Driver: "pi5_pmic", PeriodMS: 250}}, true)) != 1 {
		t.Error("a meter that the plan names was left out")
	}
}
