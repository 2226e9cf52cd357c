//go:build bench && linux

package bench

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"edgesoak/internal/e2e/rig"
	"edgesoak/internal/sim/boardtest"
	"edgesoak/trace"
)

const (
	channels = 60
	tick     = 100 * time.Millisecond
)

// newBoard returns the files of a Jetson AGX Orin, with as many more thermal
// zones as make 60 channels that are read at every tick. Slower ones come on top.
func newBoard(t *testing.T) string {
	t.Helper()
	root := boardtest.Tree(t, "agx-orin-jp6")
	for n := range channels - fastChannels(t, root) {
		boardtest.Write(t, root, fmt.Sprintf("sys/class/thermal/thermal_zone%d/type", 100+n), fmt.Sprintf("soc%d-thermal\n", 100+n))
	}
	// node_exporter gives up on all zones if one has no policy or is powered off.
	for _, zone := range glob(t, root, "sys/class/thermal/thermal_zone*") {
		boardtest.Write(t, zone, "policy", "step_wise\n")
		boardtest.Write(t, zone, "temp", "48500\n")
	}
	if n := fastChannels(t, root); n != channels {
		t.Fatalf("the board has %d channels at 10 Hz, want %d", n, channels)
	}
	return root
}

func fastChannels(t *testing.T, board string) (n int) {
	t.Helper()
	_, m := startEdgesoak(t, t.TempDir(), board, "record", "--duration", "1ms").record()
	for _, column := range m.Channels.Columns {
		if column.Unavailable == "" && trace.Duration(column.PeriodMS) == tick {
			n++
		}
	}
	return n
}

func glob(t *testing.T, root, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(root, pattern))
	rig.Must(t, err)
	return paths
}
