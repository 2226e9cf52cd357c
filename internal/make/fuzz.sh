#!/bin/sh
# Runs every fuzz target for a number of seconds.
# Usage, from the top of the repository: fuzz.sh SECONDS WORKERS
#
# Each target is ended with an interrupt, and not with -fuzztime. When that time is up, Go 1.26
# sometimes takes its own deadline for a failure: "context deadline exceeded", with no saved input.
set -eu
seconds=$1 workers=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
corpus=$(go env GOCACHE)/fuzz

passed=0
for folder in $(grep -rl --include '*_test.go' '^func Fuzz' . | xargs dirname | sort -u); do
	# This is what -fuzz does, but for our own packages only, so that the libraries are not compiled again.
	go test -c -gcflags 'edgesoak/...=-d=libfuzzer' -o "$work/fuzz.test" "$folder"
	for target in $(cd "$folder" && "$work/fuzz.test" -test.list '^Fuzz'); do
		# A failing input is saved under the folder's testdata, where "go test" then finds it.
		if ! (cd "$folder" && timeout --preserve-status --signal INT "$seconds" "$work/fuzz.test" \
			-test.run '^$' -test.fuzz "^$target\$" -test.parallel "$workers" \
			-test.fuzzcachedir "$corpus/edgesoak/$folder") >"$work/log" 2>&1; then
			cat "$work/log"
			echo "FAIL $folder $target"
			exit 1
		fi
		echo "ok $folder $target: $(grep -o 'execs: [0-9]*' "$work/log" | tail -n 1)"
		passed=$((passed + 1))
	done
done
echo "$passed passed, 0 failed"
