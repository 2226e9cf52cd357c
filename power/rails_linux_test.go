package power

import (
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"edgesoak/board"
	"edgesoak/internal/sim/boardtest"
)

func TestEachModuleHasItsTotalFirst(t *testing.T) {
	type rails struct {
		names string
		watts float64
	}
	orin := rails{"VDD_IN VDD_CPU_GPU_CV VDD_SOC", 5}
	agxOrin := rails{"module_total VDD_GPU_SOC VDD_CPU_CV VIN_SYS_5V0 VDDQ_VDD2_1V8AO", 5.139 + 3.267 + 5.5}
	agxXavier := rails{"module_total GPU CPU SOC CV VDDRQ SYS5V", 1.9 + 1.52 + 2.28 + 0 + 0.38 + 2}
	want := map[string]rails{
		"nano-jp4":      {"POM_5V_IN POM_5V_GPU POM_5V_CPU", 3},
		"xavier-nx-jp4": orin, "xavier-nx-jp5": orin, "orin-nano-jp5": orin, "orin-nano-jp6": orin, "orin-nx-jp6": orin, "orin-nx-jp7": orin,
		"agx-orin-jp5": agxOrin, "agx-orin-jp6": agxOrin, "agx-xavier-jp4": agxXavier, "agx-xavier-jp5": agxXavier,
		"pi5":      {"pmic", 0.1*3.3 + 0.2*1.8 + 1.5*0.9},
		"thor-jp7": {"VIN VDD_GPU VDD_CPU_SOC_MSS VIN_SYS_5V0", 24},
	}
	for _, name := range boardtest.Names() {
		t.Run(name, func(t *testing.T) {
			options := Options{Board: board.Detect(boardtest.Tree(t, name))}
			var names []string
			for i, config := range OnBoard(options.Board) {
				got := mustOpen(t, config, options).Describe()
				if names = append(names, got.Name); got.Partial != (i > 0 || name == "pi5") || got.Point != "board_rail" {
					t.Errorf("meter %d is %+v", i, got)
				}
				if seen, err := Inspect(t.Context(), config, options); err != nil || i == 0 && !near(seen.Watts, want[name].watts, 0.001) {
					t.Errorf("%s: %+v, %v; want %v W in all", got.Name, seen, err, want[name].watts)
				}
			}
			if got := strings.Join(names, " "); got != want[name].names {
				t.Errorf("got the rails %q, want %q", got, want[name].names)
			}
		})
	}
}

func TestThorWithoutItsCarrierMonitorIsTheSumOfThree(t *testing.T) {
	root := boardtest.Tree(t, "thor-jp7")
	if err := os.RemoveAll(filepath.Join(root, "sys/devices/platform/i2c-2/2-0044")); err != nil {
		t.Fatal(err)
	}
	seen, err := Inspect(t.Context(), Config{Driver: "hwmon"}, Options{Board: board.Detect(root)})
	if err != nil || !near(seen.Watts, 19.6*(0.262+0.303)+5*0.988, 1e-6) {
		t.Errorf("got %+v, %v", seen, err)
	}
}

func TestNoRailIsCountedTwice(t *testing.T) {
	for _, c := range []struct{ tree, rails, says string }{
		{"nano-jp4", "POM_5V_IN POM_5V_GPU POM_5V_CPU", "POM_5V_IN feeds POM_5V_GPU"},
		{"orin-nano-jp6", "vdd_soc VDD_IN", "VDD_IN feeds VDD_SOC"},
		{"agx-orin-jp6", "VIN_SYS_5V0 VDDQ_VDD2_1V8AO", "VIN_SYS_5V0 feeds VDDQ_VDD2_1V8AO"},
		{"thor-jp7", "VIN VDD_GPU", "VIN feeds VDD_GPU"},
		{"agx-orin-jp5", "NC", `there is no rail "NC", only VDD_GPU_SOC at 1-0040`},
		{"rock5b-mainline", "", "no power monitor"},
	} {
		_, err := Open(t.Context(), Config{Driver: "hwmon", Rails: strings.Fields(c.rails)},
			Options{Board: board.Detect(boardtest.Tree(t, c.tree))})
		wantError(t, err, c.says)
	}
}

func TestARailCanFail(t *testing.T) {
	const dir = "sys/devices/platform/i2c-1/1-0040/hwmon/hwmon3"
	synctest.Test(t, func(t *testing.T) {
		root := boardtest.Tree(t, "agx-orin-jp6")
		recorded := record(t, mustOpen(t, Config{Driver: "hwmon"}, Options{Board: board.Detect(root)}))
		for _, change := range []func() error{
			func() error { return os.WriteFile(filepath.Join(root, dir, "curr2_input"), []byte("x\n"), 0o644) },
			func() error { return os.Remove(filepath.Join(root, dir, "curr2_input")) },
			func() error { return os.Rename(filepath.Join(root, dir), filepath.Join(root, dir+"1")) },
			func() error { return os.WriteFile(filepath.Join(root, dir+"1", "curr2_input"), []byte("0\n"), 0o644) },
		} {
			time.Sleep(5 * time.Second)
			synctest.Wait()
			if err := change(); err != nil {
				t.Fatal(err)
			}
		}
		time.Sleep(5 * time.Second)
		recorded.stop()
		if got := recorded.over(6, 19); got.Coverage != 0 ||
			!slices.Equal(slices.Sorted(maps.Keys(got.GapsS)), []string{"garbage", "unplugged"}) {
			t.Errorf("a sum that lacks a rail gave %+v", got)
		}
		wantRow(t, recorded.rows[len(recorded.rows)-1], "ok", 5.139+5.5, math.NaN(), math.NaN())
	})
}

func TestAChipThatTheKernelOwns(t *testing.T) {
	const dir = "sys/bus/i2c/devices/7-0041/hwmon/hwmon9/"
	nan := math.NaN()
	for _, c := range []struct {
		name, shuntMV, amps string
		ohms                *float64
		watts               float64
		note                string
	}{
		{"as the kernel reckons", "30", "3000", nil, 57, "R100 would read 10 times too high"},
		{"on an R100", "30", "3000", new(0.1), 5.7, "clips at 0.819 A, which is 15.6 W"},
		{"clipped", "82", "8192", new(0.1), nan, "fit a smaller shunt"},
		{"reversed", "-30", "-3000", new(0.01), nan, "reads -57 W"},
	} {
		root := boardtest.Tree(t, "orin-nano-jp6")
		for file, text := range map[string]string{
			"name": "ina226", "in0_input": c.shuntMV, "in1_input": "19000", "curr1_input": c.amps,
			"power1_input": "57000000", "shunt_resistor": "10000", "update_interval": "35",
		} {
			boardtest.Write(t, root, dir+file, text)
		}
		options := Options{Board: board.Detect(root)}
		for _, config := range []Config{
			{Bus: new(7), Address: new(0x41)}, {Path: "/sys/bus/i2c/devices/7-0041"}, {Path: "/" + dir + "power1_input"},
		} {
			config.Driver, config.Point, config.ShuntOhms = "hwmon", "dc_input", c.ohms
			if seen, err := Inspect(t.Context(), config, options); err != nil || !near(seen.Watts, c.watts, 1e-6) ||
				!strings.Contains(strings.Join(seen.Notes, "\n"), c.note) {
				t.Errorf("%s: got %+v, %v; want %v W and %q", c.name, seen, err, c.watts, c.note)
			}
			if got := mustOpen(t, config, options).Describe(); got.Partial || got.Averages || got.PeriodMS != 100 {
				t.Errorf("%s: got %+v", c.name, got)
			}
		}
		if configs := OnBoard(options.Board); len(configs) != 3 {
			t.Errorf("a user's chip passes for one of the board's: %+v", configs)
		}
	}
}
