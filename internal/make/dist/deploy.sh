#!/bin/sh
# Builds the binary that fits a board, and copies it there. 'make deploy' sets the variables.
set -eu

fail() {
	echo "deploy: $1" >&2
	exit 2
}

case $DEPLOY_HOST in
'' | -*) fail "name the board: make deploy HOST=user@board" ;;
esac
to=${DEPLOY_TO:-edgesoak}
to=${to#\~/}
case $to in
-* | *[!A-Za-z0-9_./+-]*) fail "TO may hold only letters, digits and _ . / + -" ;;
esac

on_board() {
	ssh ${DEPLOY_SSH_CONFIG:+-F "$DEPLOY_SSH_CONFIG"} -T -- "$DEPLOY_HOST" "$1"
}

# A login script may print first, so only the last line counts.
system=$(on_board 'uname -sm' </dev/null)
system=$(printf '%s\n' "$system" | tail -n 1 | tr -cd 'A-Za-z0-9_ ')
case $system in
'Linux aarch64' | 'Linux arm64') platform=linux-arm64 ;;
'Linux armv7'* | 'Linux armv8l') platform=linux-armv7 ;;
'Linux x86_64') platform=linux-amd64 ;;
*) fail "there is no build for $system" ;;
esac

binary=$DIST/edgesoak-$platform
"$MAKE" --no-print-directory "$binary"

# The old binary is replaced only by a whole one that starts, and a run that is using it goes on.
size=$(($(wc -c <"$binary")))
on_board "sh -c '
	set -e
	to=$to
	[ ! -d \$to ] || to=\${to%/}/edgesoak
	case \$to in /*) ;; *) to=./\$to ;; esac
	mkdir -p \${to%/*}
	trap \"rm -f \$to.new\" EXIT
	cat >\$to.new
	[ \$(wc -c <\$to.new) -eq $size ]
	chmod 755 \$to.new
	\$to.new --version
	sync
	mv \$to.new \$to
	echo is on the board as \$to
'" <"$binary"
