package sensors

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"edgesoak/internal/sys/procfs"
)

const ballastBytes = 48 << 20

// TestMain lets this binary be a server's worker: it takes memory, works for
// 200 ms of processor time, says so, and ends with the next line of input.
func TestMain(m *testing.M) {
	if os.Getenv("EDGESOAK_TEST_WORKER") == "" {
		os.Exit(m.Run())
	}
	ballast := make([]byte, ballastBytes)
	for i := 0; i < len(ballast); i += 1024 {
		ballast[i] = 1
	}
	for stat := (procfs.Stat{}); stat.CPU < 200*time.Millisecond; {
		stat, _ = procfs.ReadStat(os.Getpid())
	}
	fmt.Println("worked")
	_, _ = os.Stdin.Read(make([]byte, 1))
	runtime.KeepAlive(ballast)
}

// server is a shell whose child does the work.
type server struct {
	t   *testing.T
	cmd *exec.Cmd
	in  io.WriteCloser
	out *bufio.Scanner
}

func startServer(t *testing.T) *server {
	s := &server{t: t, cmd: exec.Command("/bin/sh", "-c", `"$0"; echo waited; read line`, os.Args[0])}
	s.cmd.Env = append(os.Environ(), "EDGESOAK_TEST_WORKER=1")
	s.in, _ = s.cmd.StdinPipe()
	out, _ := s.cmd.StdoutPipe()
	if err := s.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	s.out = bufio.NewScanner(out)
	s.out.Scan()
	return s
}

// endWorker returns all the processor time that the server has used, by the kernel's own count.
func (s *server) endWorker() float64 {
	fmt.Fprintln(s.in)
	s.out.Scan()
	stat, err := procfs.ReadStat(s.cmd.Process.Pid)
	if err != nil {
		s.t.Error(err)
	}
	return float64((stat.CPU + stat.ReapedCPU).Milliseconds())
}

func (s *server) end() {
	s.in.Close()
	_ = s.cmd.Wait() // read fails at the end of its input
}

func TestATreeIsCountedOnceFromItsBirthAndAcrossARestart(t *testing.T) {
	const subject = "engine:main"
	r := newRig(t, "generic-arm64")
	r.options = Options{Processes: []string{subject}, Interval: time.Minute}
	var s *server
	var firstMS, secondMS float64
	start := func() { s = startServer(t); r.sampler.Track(subject, s.cmd.Process.Pid) }
	r.run(16, map[int]func(){
		1:  start,
		5:  func() { firstMS = s.endWorker() },
		7:  func() { s.end(); r.sampler.Track(subject, 0) },
		9:  start,
		13: func() { secondMS = s.endWorker() },
		15: func() { s.end() },
	})
	cpu := func(sample int) float64 { return r.cell(sample, "engine_main_cpu_ms") }
	rss := func(sample int) float64 { return r.cell(sample, "engine_main_rss_bytes") }
	if !math.IsNaN(cpu(0)) || cpu(1) != 0 || !(cpu(4) >= 200) {
		t.Errorf("processor time began %v, %v, and was %v with the worker alive", cpu(0), cpu(1), cpu(4))
	}
	// The kernel rounds to 10 ms, twice for each process.
	if !(math.Abs(cpu(8)-firstMS) <= 40) || !(math.Abs(cpu(15)-firstMS-secondMS) <= 80) {
		t.Errorf("counted %v and %v ms; the kernel counted %v and %v more", cpu(8), cpu(15), firstMS, secondMS)
	}
	if !(rss(4) > ballastBytes) || !(rss(6) < ballastBytes) || !math.IsNaN(rss(8)) || !math.IsNaN(rss(15)) {
		t.Errorf("RSS was %v with the worker, %v without, then %v and %v with no server", rss(4), rss(6), rss(8), rss(15))
	}
	if pss := r.cell(4, "engine_main_pss_bytes"); !(pss > ballastBytes && pss <= 1.1*rss(4)) {
		t.Errorf("PSS was %v beside an RSS of %v", pss, rss(4))
	}
}

func TestAProcessFromBeforeTheRunBringsNoHistory(t *testing.T) {
	s := startServer(t)
	defer s.end()
	r := newRig(t, "generic-arm64")
	r.options.Processes = []string{"product", "background:never-found"}
	r.run(3, map[int]func(){0: func() { r.sampler.Track("product", s.cmd.Process.Pid) }})
	if cpu, rss := r.cell(2, "product_cpu_ms"), r.cell(0, "product_rss_bytes"); !(cpu < 100) || !(rss > ballastBytes) {
		t.Errorf("%v ms and %v bytes", cpu, rss)
	}
	r.expect("background_never_found_major_faults_count", "-*3")
}
