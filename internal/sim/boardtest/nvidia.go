package boardtest

import (
	"os"
	"path/filepath"
	"testing"
)

// nvidiaSMIScript answers each field of a query with the text of the file of that name in gpu/.
// Like the real program, it refuses the whole query for one field that it does not know.
const nvidiaSMIScript = `#!/bin/sh
cd "${0%/usr/bin/nvidia-smi}/gpu" || exit 9
for argument; do
	case $argument in
	--query-gpu=*) fields=$(echo "${argument#*=}" | tr , ' ') ;;
	--loop-ms=*) loop=yes; echo started >>loops ;;
	esac
done
while :; do
	line=
	for field in $fields; do
		[ -f "$field" ] || { echo "Field \"$field\" is not a valid field to query."; exit 2; }
		read -r value <"$field"
		line="$line${line:+, }$value"
	done
	[ -f hung ] || echo "$line"
	[ ! -f second ] || echo "$line"
	[ -n "$loop" ] || exit 0
	sleep 0.05
done
`

// NVIDIAGPU gives a tree an nvidia-smi that knows these fields. To change a value later, write to gpu/FIELD.
// A file gpu/hung makes it silent, and gpu/second adds a GPU. Each looping start adds a line to gpu/loops.
func NVIDIAGPU(t testing.TB, root string, fields map[string]string) {
	t.Helper()
	for field, value := range fields {
		Write(t, root, "gpu/"+field, value+"\n")
	}
	Write(t, root, "usr/bin/nvidia-smi", nvidiaSMIScript)
	check(t, os.Chmod(filepath.Join(root, "usr/bin/nvidia-smi"), 0o755))
}

// BusyGPU has the fields of a GPU at work, under a driver from 535.
func BusyGPU() map[string]string {
	return map[string]string{
		"utilization.gpu": "97", "memory.used": "5120", "clocks.gr": "1575", "temperature.gpu": "71",
		"power.draw": "88.40", "power.draw.instant": "91.25", "clocks_event_reasons.active": "0x0000000000000004",
	}
}
