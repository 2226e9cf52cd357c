package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"edgesoak/board"
	"edgesoak/internal/sys/nvpmodel"
	"edgesoak/internal/sys/sysfs"
	"edgesoak/internal/sys/vcio"
)

// captured names, by folder, the files that tell what a board is and has. The
// readings themselves are those that package board lists. A file that is not
// named is never copied, which keeps serial numbers out.
var captured = []struct{ dir, files string }{
	{"sys/firmware/devicetree/base", "model compatible"},
	{"proc/device-tree", "model compatible"},
	{"proc/sys/kernel", "osrelease"},
	{"sys/class/dmi/id", "product_name"},
	{"etc", "os-release nv_tegra_release armbian-release rpi-issue"},
	{"var/lib/nvpmodel", "conf_file_path"},
	{"usr/lib", "os-release"},
	{"usr/local/cuda", "version.txt version.json"},
	{"sys/kernel/debug/rknpu", "version"},
	{"sys/class/thermal/thermal_zone*", "type temp policy trip_point_*_type trip_point_*_temp cdev*_trip_point cdev*[0-9]/type"},
	{"sys/class/thermal/cooling_device*", "type"},
	{"sys/devices/system/cpu", "online"},
	{"sys/devices/system/cpu/cpufreq/policy*", cpuClockFiles},
	{"sys/devices/system/cpu/cpu[0-9]*/cpufreq", cpuClockFiles},
	{"sys/class/devfreq/*",
		"cur_freq min_freq governor available_governors available_frequencies userspace/set_freq " +
			"device/railgate_delay device/power/runtime_status"},
	{"sys/class/hwmon/hwmon*", "name oc?_throt_en"},
	{"sys/block/zram*", "mm_stat"},
	{"sys/bus/i2c/devices/*-00??", "name"},
}

const cpuClockFiles = "scaling_governor scaling_min_freq scaling_setspeed scaling_available_governors " +
	"scaling_available_frequencies cpuinfo_m??_freq"

const railFiles = "name label samples update_interval in?_label rail_name_? of_node/shunt-resistor of_node/ti,shunt-gain"

// Capture copies the board's files that edgesoak reads into dir, which must be
// new or empty, for use as a sysroot. It returns how many there are.
func Capture(sysroot, dir string) (int, error) {
	if entries, err := os.ReadDir(dir); len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, fmt.Errorf("%s is in use; give --capture a new or empty folder", dir)
	}
	files, err := CapturedFiles(sysroot)
	if err != nil {
		return 0, err
	}
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return 0, err
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			return 0, err
		}
	}
	return len(files), nil
}

// CapturedFiles returns the text of each file of a capture, by its path in it.
func CapturedFiles(sysroot string) (map[string]string, error) {
	b := board.Detect(sysroot)
	files := map[string]string{}
	// A wireless device's battery has its address in its name.
	hardwareAddress := regexp.MustCompile(`(?i)([0-9a-f]{2}:){5}[0-9a-f]{2}`)
	note := "Made by edgesoak doctor --capture. Use it with --sysroot.\nA file that could not be read is empty, and listed here.\n"
	for _, path := range capturedPaths(b) {
		name, err := filepath.Rel(b.Root(), path)
		if err != nil {
			return nil, err
		}
		text, err := readForCapture(name, path)
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			if errors.Is(err, fs.ErrNotExist) {
				continue
			}
			note += fmt.Sprintf("/%s: %v\n", name, pathErr.Err)
		}
		files[name] = hardwareAddress.ReplaceAllString(text, "00:00:00:00:00:00")
	}
	details := b.Identity().Details
	for _, key := range []string{"gpu_driver", "npu_driver"} {
		if module, version, _ := strings.Cut(details[key], " "); module != "" {
			files["sys/module/"+module+"/version"] = version + "\n"
		}
	}
	if _, hasRelease := files["etc/nv_tegra_release"]; !hasRelease && details["l4t"] != "" {
		files["var/lib/dpkg/status"] = "Package: nvidia-l4t-core\nVersion: " + details["l4t"] + "\n"
	}
	if firmware, err := vcio.Open(b.Root()); err == nil {
		defer firmware.Close()
		for _, command := range []string{"pmic_read_adc", "get_throttled"} {
			if answer, err := firmware.Ask(command); err == nil {
				files["dev/vcio/"+command] = string(answer)
			}
		}
	}
	files["CAPTURE.txt"] = note
	return files, nil
}

func capturedPaths(b *board.Board) []string {
	paths := []string{filepath.Join(b.Root(), nvpmodel.Read(b.Root()).Path)}
	for _, row := range captured {
		for name := range strings.FieldsSeq(row.files) {
			paths = append(paths, sysfs.Glob(b.Root(), row.dir+"/"+name)...)
		}
	}
	for _, zone := range b.Zones() {
		paths = append(paths, zone.Path)
	}
	for _, sensor := range b.Sensors() {
		if sensor.Kind != board.FirmwareMailbox { // it is asked, not copied
			paths = append(paths, sensor.Path)
		}
	}
	for _, rail := range b.Rails() {
		for name := range strings.FieldsSeq(strings.Join([]string{
			railFiles, rail.Millivolts, rail.Milliamps, rail.Power, rail.Microohms, rail.ShuntMillivolts,
		}, " ")) {
			paths = append(paths, sysfs.Glob(rail.Dir, name)...)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// keptLines are, for files that also tell of the device or its user, the starts of the lines that are read.
var keptLines = map[string][]string{
	"etc/armbian-release":                  {"VERSION="},
	"etc/os-release":                       {"PRETTY_NAME="},
	"usr/lib/os-release":                   {"PRETTY_NAME="},
	"sys/kernel/debug/nvmap/iovmm/clients": {"CLIENT", "total"},
}

func readForCapture(name, path string) (string, error) {
	if name == "dev/kmsg" { // only what is logged during a run is ever read
		_, err := os.Stat(path)
		return "", err
	}
	data, err := sysfs.Read(path)
	starts, filtered := keptLines[name]
	if !filtered {
		return string(data), err
	}
	var kept strings.Builder
	for line := range strings.Lines(string(data)) {
		if slices.ContainsFunc(starts, func(start string) bool { return strings.HasPrefix(line, start) }) {
			kept.WriteString(line)
		}
	}
	return kept.String(), err
}
