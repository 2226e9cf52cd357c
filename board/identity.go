package board

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"edgesoak/internal/sys/nvpmodel"
	"edgesoak/internal/sys/sysfs"
	"edgesoak/trace"
)

// Identity describes the board and its system as they are now.
func (b *Board) Identity() trace.Board {
	id := trace.Board{
		Family: b.module.family.name,
		Module: known(b.module.name),
		Model:  known(b.deviceTree("model"), b.text("sys/class/dmi/id/product_name")),
		Arch:   runtime.GOARCH,
		OSImage: known(
			setting(b.text("etc/os-release"), "PRETTY_NAME"),
			setting(b.text("usr/lib/os-release"), "PRETTY_NAME")),
		Kernel:      known(b.text("proc/sys/kernel/osrelease"), sysfs.Text("/proc/sys/kernel/osrelease")),
		Governor:    known(b.governors()),
		PowerMode:   b.PowerMode(),
		Details:     b.details(),
		CeilingsMHz: map[string]float64{},
	}
	// A mode's name does not always keep its promise, so the limits go beside it.
	for _, sensor := range b.clocks() {
		if sensor.Kind != Ceiling {
			continue
		}
		if n, err := sysfs.Int(sensor.Path); err == nil {
			id.CeilingsMHz[sensor.Name] = float64(n) / sensor.Scale
		}
	}
	return id
}

func known(candidates ...string) string {
	return cmp.Or(strings.ToValidUTF8(cmp.Or(candidates...), "?"), trace.Unknown)
}

func (b *Board) details() map[string]string {
	l4t := b.l4t()
	rpiIssue, _, _ := strings.Cut(b.text("etc/rpi-issue"), "\n")
	pinned, pinnedMHz := b.pinnedClocks()
	details := map[string]string{
		"l4t":           l4t,
		"jetpack":       jetPack(l4t),
		"cuda":          b.cuda(),
		"gpu_driver":    b.driver("gpu"),
		"npu_driver":    b.driver("npu"),
		"armbian":       setting(b.text("etc/armbian-release"), "VERSION"),
		"rpi_image":     rpiIssue,
		"cpus_online":   b.text("sys/devices/system/cpu/online"),
		"clocks_pinned": pinned,
		"pinned_mhz":    pinnedMHz,
	}
	for key, value := range details {
		if value == "" {
			delete(details, key)
		}
	}
	return details
}

// setting returns the value of a KEY=value line.
func setting(text, key string) string {
	for line := range strings.Lines(text) {
		if value, ok := strings.CutPrefix(line, key+"="); ok {
			return strings.Trim(value, "\"' \r\n")
		}
	}
	return ""
}

// between returns what follows the first open in text, up to any of the closers.
func between(text, open, closers string) string {
	_, rest, _ := strings.Cut(text, open)
	if end := strings.IndexAny(rest, closers); end >= 0 {
		rest = rest[:end]
	}
	return strings.TrimSpace(rest)
}

func (b *Board) l4t() string {
	if b.module.family != jetson {
		return ""
	}
	release := b.text("etc/nv_tegra_release")
	if major, revision := between(release, "# R", " "), between(release, "REVISION:", ",\n"); major != "" && revision != "" {
		return major + "." + revision
	}
	return b.packageVersion("nvidia-l4t-core")
}

func jetPack(l4t string) string {
	for _, row := range jetPacks {
		if strings.HasPrefix(l4t+".", row.l4t+".") {
			return row.jetPack
		}
	}
	return ""
}

func (b *Board) cuda() string {
	if text := b.text("usr/local/cuda/version.txt"); text != "" {
		return between(text, "Version", "\n")
	}
	_, cuda, _ := strings.Cut(b.text("usr/local/cuda/version.json"), `"cuda"`)
	_, version, _ := strings.Cut(cuda, `"version"`)
	return between(version, `"`, `"`)
}

// drivers are kernel modules, by the unit that they drive.
var drivers = []struct{ unit, module string }{
	{"gpu", "nvgpu"}, {"gpu", "nvidia"},
	{"gpu", "bifrost_kbase"}, {"gpu", "valhall_kbase"}, {"gpu", "mali_kbase"}, {"gpu", "panthor"}, {"gpu", "panfrost"},
	{"gpu", "v3d"},
	{"npu", "rknpu"}, {"npu", "rocket"},
}

func (b *Board) driver(unit string) string {
	for _, row := range drivers {
		if row.unit != unit {
			continue
		}
		version := cmp.Or(b.text("sys/module/"+row.module+"/version"), between(b.text("sys/kernel/debug/"+row.module+"/version"), ": v", "\n"))
		if _, err := os.Stat(b.path("sys/module/" + row.module)); err == nil || version != "" {
			return strings.TrimSpace(row.module + " " + version)
		}
	}
	return ""
}

func (b *Board) governors() string {
	var names []string
	for _, dir := range b.policies() {
		if name := sysfs.Text(filepath.Join(dir, "scaling_governor")); name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return strings.Join(names, ",")
}

// pinnedClocks names the units that cannot change speed: their floor equals their
// ceiling, as after jetson_clocks, or the userspace governor holds them, as after
// Rockchip's script. The ceilings do not tell the second kind's speeds, so it lists those.
func (b *Board) pinnedClocks() (units, userspaceMHz string) {
	var names, speeds []string
	for _, sensor := range b.clocks() {
		if sensor.Kind != Ceiling {
			continue
		}
		dir, stem := filepath.Dir(sensor.Path), strings.TrimSuffix(sensor.Path, "max_freq")
		if sensor.Pinned {
			names = append(names, sensor.Name)
			continue
		}
		if sysfs.Text(stem+"governor") != "userspace" {
			continue
		}
		names = append(names, sensor.Name)
		for _, path := range []string{stem + "setspeed", filepath.Join(dir, "userspace/set_freq"), stem + "cur_freq"} {
			if speed, err := sysfs.Int(path); err == nil {
				speeds = append(speeds, sensor.Name+"="+strconv.FormatFloat(float64(speed)/sensor.Scale, 'f', -1, 64))
				break
			}
		}
	}
	return strings.Join(names, ","), strings.Join(speeds, ",")
}

// PowerMode returns the name of the nvpmodel mode in force, or [trace.Unknown].
func (b *Board) PowerMode() string {
	id, found := nvpmodel.Current(b.root)
	if !found {
		return trace.Unknown
	}
	mode, _ := nvpmodel.Read(b.root).Mode(id)
	return known(mode.Name, "mode "+strconv.Itoa(id))
}
