#!/bin/sh
# Prints the licence notices of everything that is built into edgesoak, on any system.
# Usage, from the top of the repository: licences.sh
set -eu
export LC_ALL=C

modules=$(for system in linux darwin windows; do
	GOOS=$system go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/edgesoak || exit 1
done)

echo "edgesoak holds the software below, under these licences."
{
	echo "$modules" | sort -u
	echo "Go $(go env GOROOT)"
	echo "uPlot internal/report/layout/web/uplot"
} | while read -r name folder; do
	# A module may hold parts under other licences, each with a file in its own folder.
	depth=$([ "$name" = Go ] && echo 1 || echo 4)
	notices=$(find "$folder/" -maxdepth "$depth" -type f \( -name 'LICEN[CS]E*' -o -name 'COPYING*' -o -name 'NOTICE*' \) | sort)
	if [ -z "$notices" ]; then
		echo "$name has no licence file in $folder" >&2
		exit 1
	fi
	printf '\n== %s ==\n' "$name"
	echo "$notices" | while read -r notice; do
		echo
		cat "$notice"
	done
done
