package sensors

import (
	"bytes"
	"strings"

	"edgesoak/internal/sys/sysfs"
	"edgesoak/trace"
)

func (s *Sampler) addSystem() {
	s.addCPULoad()
	s.addOnlineCores()
	s.addMemory()
	s.addPaging()
	s.addZram()
	for _, resource := range []string{"cpu", "memory", "io"} {
		s.addPressure(resource)
	}
}

// addCPULoad reads twice a second, since the kernel counts in steps of 10 ms.
func (s *Sampler) addCPULoad() {
	src, f := s.addFile("/proc/stat", 4*oneNumber, often)
	load := s.addColumn(src, loadChannel("cpu"))
	iowait := s.addColumn(src, trace.Channel{Name: "cpu_iowait_pct", Unit: "%", Averages: true, Decimals: 1})
	var busy, resting, waiting counter
	src.apply = func() error {
		var ticks [8]float64 // user, nice, system, idle, iowait, irq, softirq, steal
		text := bytes.TrimPrefix(f.data, []byte("cpu"))
		for i := range ticks {
			n, rest, ok := sysfs.CutInt(text)
			if !ok {
				return errFormat
			}
			ticks[i], text = float64(n), rest
		}
		worked := busy.advance(ticks[0] + ticks[1] + ticks[2] + ticks[5] + ticks[6] + ticks[7])
		waited := waiting.advance(ticks[4])
		if total := worked + waited + resting.advance(ticks[3]); total > 0 {
			s.row[load], s.row[iowait] = 100*worked/total, 100*waited/total
		}
		return nil
	}
}

func (s *Sampler) addOnlineCores() {
	for _, path := range sysfs.Glob(s.options.Board.Root(), "sys/devices/system/cpu/online") {
		src, f := s.addFile(path, 4*oneNumber, seldom)
		column := s.addColumn(src, trace.Channel{Name: "cpu_online_count", Unit: "count"})
		src.apply = func() error {
			cores, err := countCores(f.data)
			if err == nil {
				s.row[column] = float64(cores)
			}
			return err
		}
	}
}

// countCores reads a list such as "0-3,6".
func countCores(list []byte) (cores int64, err error) {
	for span := range bytes.SplitSeq(list, []byte(",")) {
		from, to, isRange := bytes.Cut(span, []byte("-"))
		if !isRange {
			to = from
		}
		first, firstErr := sysfs.ParseInt(from)
		last, lastErr := sysfs.ParseInt(to)
		if firstErr != nil || lastErr != nil || last < first {
			return 0, errFormat
		}
		cores += last - first + 1
	}
	return cores, nil
}

func (s *Sampler) addMemory() {
	src, f := s.addFile("/proc/meminfo", onePage, everyTick)
	// Not MemFree, which is near 0 whenever the page cache has filled.
	available := s.addColumn(src, trace.Channel{Name: "memory_available_bytes", Unit: "bytes", Role: trace.RoleMemoryAvailable})
	swapUsed := s.addColumn(src, trace.Channel{Name: "swap_used_bytes", Unit: "bytes", Role: trace.RoleSwapUsed})
	src.apply = func() error {
		kib, ok := sysfs.IntAfter(f.data, "\nMemAvailable:")
		if !ok {
			return errFormat
		}
		s.row[available] = float64(kib) * 1024
		total, hasTotal := sysfs.IntAfter(f.data, "\nSwapTotal:")
		if free, hasFree := sysfs.IntAfter(f.data, "\nSwapFree:"); hasTotal && hasFree {
			s.row[swapUsed] = float64(total-free) * 1024
		}
		return nil
	}
}

// addPaging reads every tick, so that a page or a kill falls in the right group.
func (s *Sampler) addPaging() {
	src, f := s.addFile("/proc/vmstat", onePage, everyTick)
	type count struct {
		key     string
		channel trace.Channel
		column  int
		counter
	}
	counts := []*count{
		{key: "\npswpout ", channel: trace.Channel{Name: "swap_out_pages", Unit: "pages", Role: trace.RoleSwapOut}},
		{key: "\npswpin ", channel: trace.Channel{Name: "swap_in_pages", Unit: "pages", Role: trace.RoleSwapIn}},
		{key: "\noom_kill ", channel: trace.Channel{Name: "oom_kills_count", Unit: "count", Role: trace.RoleOOMKills}},
	}
	text := sysfs.Text(f.path)
	for _, c := range counts {
		if !strings.Contains(text, c.key) {
			c.channel.Unavailable = "this kernel has no " + strings.TrimSpace(c.key) + " in /proc/vmstat"
		}
		c.column = s.addColumn(src, c.channel)
	}
	src.apply = func() error {
		for _, c := range counts {
			if n, ok := sysfs.IntAfter(f.data, c.key); ok {
				c.advance(float64(n))
				s.row[c.column] = c.total
			}
		}
		return nil
	}
}

// zram is every compressed swap device; a Jetson has one for each core.
type zram struct {
	files        []*file
	stored, used int64
}

func (z *zram) fetch() error {
	z.stored, z.used = 0, 0
	for _, f := range z.files {
		if err := f.fetch(); err != nil {
			return err
		}
		stored, rest, _ := sysfs.CutInt(f.data)
		_, rest, _ = sysfs.CutInt(rest)
		used, _, ok := sysfs.CutInt(rest)
		if !ok {
			return errFormat
		}
		z.stored, z.used = z.stored+stored, z.used+used
	}
	return nil
}

func (z *zram) close() {
	for _, f := range z.files {
		f.close()
	}
}

func (s *Sampler) addZram() {
	const pattern = "sys/block/zram*/mm_stat"
	z := &zram{}
	for _, path := range sysfs.Glob(s.options.Board.Root(), pattern) {
		z.files = append(z.files, newFile(path, 4*oneNumber))
	}
	if len(z.files) == 0 {
		return
	}
	src := s.addSource(z, "/"+pattern, seldom)
	stored := s.addColumn(src, trace.Channel{Name: "zram_stored_bytes", Unit: "bytes"})
	used := s.addColumn(src, trace.Channel{Name: "zram_used_bytes", Unit: "bytes"})
	src.apply = func() error {
		s.row[stored], s.row[used] = float64(z.stored), float64(z.used)
		return nil
	}
}

// addPressure gives the share of the time in which some task waited for a resource.
func (s *Sampler) addPressure(resource string) {
	path := "/proc/pressure/" + resource
	src, f := s.addFile(path, 4*oneNumber, seldom)
	if _, err := sysfs.Read(path); err != nil {
		src.unavailable = "this kernel keeps no pressure figures; they need CONFIG_PSI, and on some kernels psi=1 on the command line"
	}
	column := s.addColumn(src, trace.Channel{Name: "pressure_" + resource + "_pct", Unit: "%", Averages: true, Decimals: 1})
	var stalled, elapsed counter
	src.apply = func() error {
		micros, ok := sysfs.IntAfter(f.data, "total=")
		if !ok {
			return errFormat
		}
		stalledMS := stalled.advance(float64(micros) / 1000)
		if ms := elapsed.advance(src.queuedMS); ms > 0 {
			s.row[column] = min(100*stalledMS/ms, 100)
		}
		return nil
	}
}
