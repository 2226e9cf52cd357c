package thermal_test

import (
	"context"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"edgesoak/board"
	"edgesoak/internal/sim/thermal"
	"edgesoak/internal/sys/sysfs"
)

func TestHeatsThrottlesSettlesAndCools(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := t.TempDir()
		sim, err := thermal.New(root, thermal.Options{})
		if err != nil {
			t.Fatal(err)
		}
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go sim.Run(ctx)
		zone := board.Detect(root).Zones()[0]
		after := func(d time.Duration) (celsius, speed float64) {
			time.Sleep(d)
			synctest.Wait()
			milli, tempErr := sysfs.Int(zone.Path)
			speed, speedErr := strconv.ParseFloat(sysfs.Text(filepath.Join(root, "sim/speed")), 64)
			if tempErr != nil || speedErr != nil {
				t.Fatal(tempErr, speedErr)
			}
			return float64(milli) / 1000, speed
		}
		setLoad := func(pid int, load string) {
			if err := os.WriteFile(filepath.Join(root, "sim/load-"+strconv.Itoa(pid)), []byte(load), 0o644); err != nil {
				t.Fatal(err)
			}
		}

		setLoad(1<<22+1, "1.000\n") // above any pid
		if celsius, speed := after(time.Second); celsius != 43.25 || speed != 1 || sim.Watts() != 2.5 {
			t.Fatalf("with only a dead server's load: %v °C, speed %v, %v W", celsius, speed, sim.Watts())
		}
		setLoad(os.Getpid(), "1.000\n")
		// 124.5 - 81.25 × exp(-7/14)
		if celsius, speed := after(7 * time.Second); math.Abs(celsius-75.2) > 0.2 || speed != 1 || sim.Watts() != 15 {
			t.Errorf("after 7 s: %v °C, speed %v, %v W", celsius, speed, sim.Watts())
		}
		settled, speed := after(10 * time.Second)
		if settled < zone.ThrottleC || zone.ThrottleC != thermal.TripC || speed > 0.8 {
			t.Errorf("after 17 s: %v °C with the trip at %v, speed %v", settled, zone.ThrottleC, speed)
		}
		if later, _ := after(10 * time.Second); math.Abs(later-settled) > 0.3 {
			t.Errorf("went on from %v to %v °C", settled, later)
		}
		setLoad(os.Getpid(), "0.000\n")
		if celsius, speed := after(5 * time.Second); celsius > 80 || speed != 1 {
			t.Errorf("at rest again: %v °C, speed %v", celsius, speed)
		}
	})
}
