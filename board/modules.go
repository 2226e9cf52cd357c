package board

// family is what the boards of one maker's line share.
type family struct {
	name string
	// gatedZones belong to blocks that are powered off while idle.
	gatedZones []string
	// alertTripC is a passive trip that only raises an alert.
	alertTripC float64
	// firmwareThrottleC is where firmware throttles, with no trip point to show it.
	firmwareThrottleC float64
	// usualGovernor stands in for a zone's policy file, which older captures lack.
	usualGovernor string
	// files are the sensors that no class of sysfs lists.
	files []file
}

// file is a sensor at the first of several places.
type file struct {
	Sensor
	places []string
	// optional marks one that only some modules or releases have.
	optional bool
}

var (
	generic = &family{name: "generic", files: []file{
		{Sensor{Kind: HeatCount, Name: "package"}, []string{"sys/devices/system/cpu/cpu0/thermal_throttle/package_throttle_count"}, true},
	}}
	jetson = &family{name: "jetson", gatedZones: []string{"gpu-*", "cv?-*"}, alertTripC: 70, files: []file{
		{Sensor{Kind: Clock, Name: "memory", Scale: perHz, Costly: true}, []string{
			"sys/kernel/debug/bpmp/debug/clk/emc/rate", "sys/kernel/debug/clk/emc/clk_rate", "sys/kernel/debug/clk/override.emc/clk_rate",
		}, false},
		{Sensor{Kind: GPUMemory, Name: "gpu", Costly: true}, []string{"sys/kernel/debug/nvmap/iovmm/clients"}, false},
		{Sensor{Kind: FanDuty, Name: "fan", Scale: perPWM}, []string{"sys/devices/pwm-fan/target_pwm"}, true},
		{Sensor{Kind: FanSpeed, Name: "fan", Scale: 1}, []string{"sys/devices/pwm-fan/rpm_measured"}, true},
	}}
	// The NPU's devfreq load always reads 100, and its debugfs clock powers it up.
	rk3588 = &family{name: "rk3588", usualGovernor: "power_allocator", files: []file{
		{Sensor{Kind: CoreLoads, Name: "npu", Costly: true}, []string{"sys/kernel/debug/rknpu/load"}, false},
	}}
	raspberryPi = &family{name: "raspberrypi", firmwareThrottleC: 80, files: []file{
		{Sensor{Kind: FirmwareFlags, Name: "firmware", Costly: true}, []string{
			"sys/devices/platform/soc/soc:firmware/get_throttled", "sys/devices/platform/soc@107c000000/soc@107c000000:firmware/get_throttled",
		}, false},
	}}
)

// module is recognised by a part of an entry in the device tree's compatible list.
type module struct {
	id     string
	family *family
	key    string
	name   string
}

// modules are tried in order, so the more specific come first.
var modules = []module{
	{"p3448-0003", jetson, "nano-2gb", "Jetson Nano 2GB"},
	{"p3448", jetson, "nano", "Jetson Nano"},
	{"nvidia,jetson-nano", jetson, "nano", "Jetson Nano"},
	{"p3668", jetson, "xavier-nx", "Jetson Xavier NX"},
	{"p2888", jetson, "agx-xavier", "Jetson AGX Xavier"},
	{"nvidia,jetson-xavier", jetson, "agx-xavier", "Jetson AGX Xavier"},
	{"p3767-0000", jetson, "orin-nx", "Jetson Orin NX 16GB"},
	{"p3767-0001", jetson, "orin-nx", "Jetson Orin NX 8GB"},
	{"p3767-0003", jetson, "orin-nano", "Jetson Orin Nano 8GB"},
	{"p3767-0004", jetson, "orin-nano", "Jetson Orin Nano 4GB"},
	{"p3767-0005", jetson, "orin-nano", "Jetson Orin Nano 8GB (developer kit)"},
	{"p3767", jetson, "orin-nx", "Jetson Orin Nano or NX"},
	{"p3701-0004", jetson, "agx-orin", "Jetson AGX Orin 32GB"},
	{"p3701-0005", jetson, "agx-orin", "Jetson AGX Orin 64GB"},
	{"p3701", jetson, "agx-orin", "Jetson AGX Orin"},
	{"p3834", jetson, "thor", "Jetson AGX Thor"},
	{"nvidia,tegra264", jetson, "thor", "Jetson Thor"},
	{"nvidia,tegra234", jetson, "", "Jetson Orin"},
	{"nvidia,tegra194", jetson, "", "Jetson Xavier"},
	{"nvidia,tegra", jetson, "", "Jetson"},
	{"rockchip,rk3588s", rk3588, "rk3588", "RK3588S"},
	{"rockchip,rk3588", rk3588, "rk3588", "RK3588"},
	{"brcm,bcm2712", raspberryPi, "pi5", "Raspberry Pi 5"},
	{"raspberrypi,", raspberryPi, "", "Raspberry Pi"},
}

// jetPacks name the JetPack of an L4T release, or of a line of releases.
var jetPacks = []struct{ l4t, jetPack string }{
	{"32.7.6", "4.6.6"}, {"32", "4"},
	{"35.4.1", "5.1.2"}, {"34", "5"}, {"35", "5"},
	{"36.4.3", "6.2"}, {"36.4.4", "6.2.1"}, {"36.4.7", "6.2.1"}, {"36", "6"},
	{"38.2", "7.0"}, {"38.4.0", "7.1"}, {"39.2.0", "7.2"}, {"38", "7"}, {"39", "7"},
}
