package sensors

import (
	"errors"
	"math"
	"slices"
	"time"

	"edgesoak/internal/sys/nvsmi"
	"edgesoak/internal/sys/procfs"
	"edgesoak/trace"
)

const nvidiaSMI = "nvidia-smi"

var errNotGiven = errors.New("it gives no value")

// nvidiaValue is one value of nvidia-smi's newest line. Each has a source of its own,
// so that a gap names the channel that has it.
type nvidiaValue struct {
	gpu   *nvsmi.GPU
	pick  func(nvsmi.Reading) float64
	value float64
}

func (v *nvidiaValue) fetch() error {
	reading, err := v.gpu.Latest()
	if v.value = v.pick(reading); err == nil && math.IsNaN(v.value) {
		return errNotGiven
	}
	return err
}

func (*nvidiaValue) close() {}

// addNVIDIA takes from nvidia-smi what the board's own files do not give.
func (s *Sampler) addNVIDIA() {
	// Every known board but Thor has its GPU in sysfs. Orin has an nvidia-smi too, with no value for anything.
	if module := s.options.Board.Module(); module != "" && module != "thor" {
		return
	}
	gpu, err := nvsmi.Open(s.options.Board.Root(), max(s.options.Interval, often))
	if err != nil {
		if !errors.Is(err, nvsmi.ErrNoProgram) {
			s.addNVIDIAColumn(&source{origin: nvidiaSMI, every: 1, unavailable: err.Error()}, loadChannel("gpu"))
		}
		return
	}
	s.nvidia = gpu
	for _, value := range []struct {
		channel trace.Channel
		pick    func(nvsmi.Reading) float64
	}{
		{loadChannel("gpu"), func(r nvsmi.Reading) float64 { return r.LoadPercent }},
		{gpuMemoryChannel, func(r nvsmi.Reading) float64 { return r.MemoryMiB * (1 << 20) }},
		{clockChannel("gpu"), func(r nvsmi.Reading) float64 { return r.ClockMHz }},
	} {
		if !s.measures(value.channel.Role, value.channel.Subject) {
			src, in := s.addNVIDIASource(value.pick)
			column := s.addNVIDIAColumn(src, value.channel)
			src.apply = func() error {
				s.row[column] = in.value
				return nil
			}
		}
	}
	s.addNVIDIAHeat()
	s.addNVIDIAThrottling()
	s.addNVIDIACost()
}

// measures reports whether a channel of that role and subject has a source already.
func (s *Sampler) measures(role trace.Role, subject string) bool {
	return slices.ContainsFunc(s.channels, func(c trace.Channel) bool {
		return c.Role == role && c.Subject == subject && c.Unavailable == ""
	})
}

// addNVIDIASource repeats the newest value at every tick. Otherwise the
// hottest zone would jump between the GPU and the processor.
func (s *Sampler) addNVIDIASource(pick func(nvsmi.Reading) float64) (*source, *nvidiaValue) {
	in := &nvidiaValue{gpu: s.nvidia, pick: pick}
	src := s.addSource(in, nvidiaSMI, everyTick)
	if math.IsNaN(pick(s.nvidia.First)) {
		src.unavailable = "nvidia-smi gives no value for this on this GPU"
	}
	return src, in
}

// addNVIDIAColumn takes the place of a channel of the same name that the board could not fill.
func (s *Sampler) addNVIDIAColumn(src *source, channel trace.Channel) int {
	unfilled := slices.IndexFunc(s.channels, func(c trace.Channel) bool { return c.Name == channel.Name && c.Unavailable != "" })
	if unfilled < 0 {
		return s.addColumn(src, channel)
	}
	if src.unavailable == "" {
		channel.Source, channel.PeriodMS = src.origin, trace.Millis(s.options.Interval)
		s.channels[unfilled], src.name = channel, channel.Name
	}
	return unfilled
}

func (s *Sampler) addNVIDIAHeat() {
	// A Jetson's own zones include the GPU.
	if s.options.Board.Module() == "thor" {
		return
	}
	src, in := s.addNVIDIASource(func(r nvsmi.Reading) float64 { return r.Celsius })
	column := s.addColumn(src, trace.Channel{Name: "zone_gpu_c", Unit: "°C", Role: trace.RoleZone, Subject: "gpu"})
	src.apply = func() error {
		s.row[column] = in.value
		s.raise(temperatureColumn, in.value)
		return nil
	}
	if src.unavailable == "" {
		s.channels[temperatureColumn].Unavailable = ""
	}
}

func (s *Sampler) addNVIDIAThrottling() {
	src, in := s.addNVIDIASource(func(r nvsmi.Reading) float64 { return r.Reasons })
	hot, braked, slowed := s.addSignal(heat, src), s.addSignal(overCurrent, src), s.addSignal(capped, src)
	src.apply = func() error {
		reasons := int64(in.value)
		s.reportIf(hot, reasons&nvsmi.Heat != 0)
		s.reportIf(braked, reasons&nvsmi.PowerBrake != 0)
		s.reportIf(slowed, reasons&(nvsmi.Slowdown|nvsmi.Heat|nvsmi.PowerBrake) == nvsmi.Slowdown)
		return nil
	}
}

// nvidiaCost is what nvidia-smi itself takes from the board.
type nvidiaCost struct {
	gpu  *nvsmi.GPU
	stat procfs.Stat
}

func (c *nvidiaCost) fetch() (err error) {
	c.stat, err = procfs.ReadStat(c.gpu.PID())
	return err
}

func (*nvidiaCost) close() {}

func (s *Sampler) addNVIDIACost() {
	cost := &nvidiaCost{gpu: s.nvidia}
	src := s.addSource(cost, "/proc/PID/stat", 5*time.Second)
	src.off = func(error) bool { return true } // the GPU's own channels tell when it has ended
	cpu := s.addColumn(src, trace.Channel{Name: "nvidia_smi_cpu_ms", Unit: "ms"})
	rss := s.addColumn(src, trace.Channel{Name: "nvidia_smi_rss_bytes", Unit: "bytes"})
	src.apply = func() error {
		s.row[cpu], s.row[rss] = trace.Millis(cost.stat.CPU), float64(cost.stat.RSSBytes)
		return nil
	}
}
