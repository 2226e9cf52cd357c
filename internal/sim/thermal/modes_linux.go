package thermal

import (
	"errors"
	"fmt"
	"strings"

	"edgesoak/internal/sys/nvpmodel"
)

// modes are the board's power modes, by id. Each caps the clock.
var modes = []struct {
	name string
	khz  float64
}{{"15W", topKHz}, {"10W", 1400000}, {"7W", 1000000}}

// nvpmodelScript only notes the mode. The simulation then moves the ceiling.
const nvpmodelScript = `#!/bin/sh
printf 'pmode:%04d\n' "$2" >"${0%/usr/sbin/nvpmodel}/var/lib/nvpmodel/status"
`

func modesFile() string {
	var text strings.Builder
	for id, mode := range modes {
		fmt.Fprintf(&text, "< POWER_MODEL ID=%d NAME=%s >\nCPU_0 MAX_FREQ %.0f\n", id, mode.name, mode.khz)
	}
	return text.String()
}

func (b *Board) installNvpmodel() error {
	file, err := b.create("usr/sbin/nvpmodel")
	if err != nil {
		return err
	}
	_, err = file.WriteString(nvpmodelScript)
	return errors.Join(err, file.Chmod(0o755), file.Close())
}

func (b *Board) readMode() {
	if id, known := nvpmodel.Current(b.root); known && id >= 0 && id < len(modes) {
		b.mode = id
	}
}
