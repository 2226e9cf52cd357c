package sensors

import (
	"strings"
	"testing"
)

func TestHeatIsTimedAndItsCapIsNotCountedTwice(t *testing.T) {
	r := newRig(t, "orin-nano-jp6")
	r.run(20, map[int]func(){
		2: func() { r.set(cooler(0)+"cur_state", "3"); r.set(policy(0)+"scaling_max_freq", "1190400") },
		4: func() { r.set(cooler(0)+"cur_state", "0") },
		5: func() { r.set(policy(0)+"scaling_max_freq", "1728000") },
		7: func() { r.set(cooler(1)+"cur_state", "1") },
		8: func() { r.set(cooler(1)+"cur_state", "0") },
	})
	r.expect("throttle_heat_share", "0*2 1*2 0*3 1 0*12")
	r.expect("throttle_cap_share", "0*20")
	r.expectEvents("200 throttle_start heat throttle_heat_share", "800 throttle_end heat throttle_heat_share")
	if ms := r.events[1].Values["throttled_ms"]; ms != 300 {
		t.Errorf("throttled for %v ms", ms)
	}
}

func TestFansAlertsAndIdleClocksAreNotThrottling(t *testing.T) {
	r := newRig(t, "orin-nano-jp6")
	r.run(12, map[int]func(){1: func() {
		for n := 2; n <= 4; n++ {
			r.set(cooler(n)+"cur_state", "1")
		}
		r.set(policy(0)+"scaling_cur_freq", "115200")
		r.set(policy(0)+"stats/time_in_state", "115200 1075\n729600 1000\n1728000 1025")
	}})
	r.expect("cpu0_mean_mhz", "-*10 518.4 -")
	r.expectEvents()
}

func TestACeilingThatFallsWithNoCauseIsACap(t *testing.T) {
	r := newRig(t, "orangepi5-vendor-6.1")
	r.run(4, map[int]func(){2: func() { r.set("sys/class/devfreq/fb000000.gpu/max_freq", "800000000") }})
	r.expect("throttle_cap_share", "0*2 1*2")
	r.expectEvents("200 throttle_start cap throttle_cap_share")
}

func TestADipBetweenTwoSamplesIsSeenInTheCounters(t *testing.T) {
	r := newRig(t, "rock5b-vendor-5.10") // its governor is "performance"
	r.run(3, map[int]func(){1: func() { r.set(policy(4)+"stats/time_in_state", "408000 1000\n1200000 1003\n2256000 1007") }})
	r.expect("cpu4_clock_mhz", "2256*3")
	r.expect("throttle_cap_share", "0 0.3 0")

	r = newRig(t, "rock5b-mainline")
	stats := cooler(1) + "stats/time_in_state_ms"
	r.set(stats, "state0\t5000\nstate1\t0\nstate2\t0")
	r.run(4, map[int]func(){
		1: func() { r.set(stats, "state0\t5075\nstate1\t20\nstate2\t5") },
		2: func() { r.set(stats, "state0\t5125\nstate1\t70\nstate2\t5"); r.set(cooler(1)+"cur_state", "1") },
	})
	r.expect("throttle_heat_share", "0 0.25 0.5 1")
}

func TestOverCurrentIsCountedApartFromHeat(t *testing.T) {
	r := newRig(t, "orin-nano-jp6")
	r.run(5, map[int]func(){
		1: func() { r.set("sys/class/hwmon/hwmon2/oc3_event_cnt", "14015") },
		3: func() { r.set("sys/class/hwmon/hwmon2/oc2_event_cnt", "1") }, // set not to throttle
	})
	r.expect("oc3_alarms_count", "0 3*4")
	r.expect("oc2_alarms_count", "0*3 1*2")
	r.expect("throttle_over_current_share", "0 1 0*3")
	r.expect("throttle_heat_share", "0*5")
	r.expectEvents("100 throttle_start over_current throttle_over_current_share", "200 throttle_end over_current throttle_over_current_share")
}

func TestANanosAlarmsComeFromTheLogWithTheInputVoltage(t *testing.T) {
	const alarm = "3,900,51000000,-;soctherm: OC ALARM 0x00000001\n"
	r := newRig(t, "nano-jp4") // its log holds one from before
	r.run(11, map[int]func(){10: func() {
		r.set("dev/kmsg", alarm+"6,901,52000000,-;something else\n"+alarm+alarm)
		r.set("sys/bus/i2c/devices/6-0040/iio:device0/in_voltage0_input", "4600")
	}})
	r.expect("oc_alarms_count", "0*10 2")
	r.expect("throttle_over_current_share", "0*10 1")
	r.expect("input_v", "5 -*9 4.6")
}

const firmwareFlags = "sys/devices/platform/soc/soc:firmware/get_throttled"

func TestAPiThrottlesAtItsFullClock(t *testing.T) {
	for _, c := range []struct{ before, then, heat, supply string }{
		{"0", "e000e", "0*10 1*11", "0*21"},
		{"0", "50005", "0*21", "0*10 1*11"},
		{"0", "80000", "0*10 1*11", "0*21"}, // over before it was read
		{"d0000", "0", "0*21", "0*21"},      // over before the run
	} {
		r := newRig(t, "pi5")
		r.set(firmwareFlags, c.before)
		r.run(21, map[int]func(){5: func() { r.set(firmwareFlags, c.then) }})
		r.expect("frequency_mhz", "2400*21")
		r.expect("throttle_heat_share", c.heat)
		r.expect("throttle_under_voltage_share", c.supply)
	}
}

// raspberrypi-hwmon copies the flags every 2 s, and clears the sticky ones each time.
func TestAPisStickyFlagCountsInEachWindow(t *testing.T) {
	r := newRig(t, "pi5")
	r.run(150, map[int]func(){20: func() { r.set(firmwareFlags, "60000") }, 120: func() { r.set(firmwareFlags, "0") }})
	r.expect("throttle_heat_share", "0*20 1*100 0*30")
	if ms := r.events[1].Values["throttled_ms"]; ms != 10000 {
		t.Errorf("10 s of throttling counted as %v ms", ms)
	}

	r = newRig(t, "pi5")
	r.set(firmwareFlags, "60000") // the first window began before the run, but the second did not
	r.run(40, nil).expect("throttle_heat_share", "0*30 1*10")
}

func TestAPisFlagsComeFromTheFirmwareWhereSysfsHasNoFreshOnes(t *testing.T) {
	const answer = "dev/vcio/get_throttled"
	for _, missing := range []string{firmwareFlags, "sys/class/hwmon/hwmon3"} {
		r := newRig(t, "pi5")
		r.remove(missing)
		r.set(answer, "throttled=0x50000") // here the sticky flags hold since boot
		r.run(70, map[int]func(){
			30: func() { r.set(answer, "throttled=0xf000e") },
			50: func() { r.set(answer, "throttled=0xf0000") },
		})
		r.expect("throttle_heat_share", "0*30 1*20 0*20")
		r.expect("throttle_under_voltage_share", "0*70")
		if r.events[0].Reason != "throttle_bursts_unseen" {
			t.Errorf("the first event is %+v", r.events[0])
		}
		if source := r.channel("firmware_flags").Source; source != "/dev/vcio" {
			t.Errorf("the source is %s", source)
		}
	}
}

func TestAPiWithoutItsFlagsDoesNotPassForUnthrottled(t *testing.T) {
	r := newRig(t, "pi5")
	r.remove(firmwareFlags)
	r.remove("dev/vcio")
	r.run(6, map[int]func(){1: func() { r.set("sys/class/hwmon/hwmon3/in0_lcrit_alarm", "1") }})
	r.expect("throttle_heat_share", "-*6")
	r.expectEvents("0 warning throttling_unseen", "500 throttle_start under_voltage throttle_under_voltage_share")
}

func TestAChangeOfPowerModeIsAWarningAndNotThrottling(t *testing.T) {
	r := newRig(t, "orin-nano-jp6")
	r.run(12, map[int]func(){
		5:  func() { r.set("var/lib/nvpmodel/status", "") },
		10: func() { r.set("var/lib/nvpmodel/status", "pmode:0001"); r.set(policy(0)+"scaling_max_freq", "960000") },
	})
	r.expect("throttle_cap_share", "0*12")
	r.expectEvents("1000 power_mode", "1000 warning power_mode_changed")
	if message := r.events[1].Message; !strings.Contains(message, "from MAXN_SUPER to 7W") {
		t.Error(message)
	}
}

func TestAChangeOfGovernorIsAChangeOfPowerMode(t *testing.T) {
	r := newRig(t, "rock5b-vendor-5.10")
	r.run(22, map[int]func(){5: func() { r.set(policy(4)+"scaling_governor", "userspace") }})
	r.expectEvents("1000 warning power_mode_changed")
}

func TestAFanInAPassivePlan(t *testing.T) {
	const warning = "1000 warning fan_in_passive_plan"
	for _, c := range []struct {
		tree, file string
		passive    bool
		want       []string
	}{
		{"nano-jp4", "sys/devices/pwm-fan/rpm_measured", true, []string{warning}},
		{"nano-jp4", "sys/devices/pwm-fan/rpm_measured", false, nil},
		{"nano-jp4", "sys/devices/pwm-fan/target_pwm", true, nil}, // an empty header
		{"rock5b-mainline", "sys/class/hwmon/hwmon1/pwm1", true, []string{warning}},
	} {
		r := newRig(t, c.tree)
		r.options.PassiveCooling = c.passive
		r.run(25, map[int]func(){1: func() { r.set(c.file, "200") }}).expectEvents(c.want...)
	}
}
