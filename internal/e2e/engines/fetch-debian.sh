#!/bin/bash
# Usage: fetch-debian.sh ARCH FOLDER PACKAGE PROGRAM...
# Unpacks Debian's current llama.cpp or whisper.cpp for amd64 or arm64 into FOLDER, with the
# libraries that it needs, and puts scripts that start its programs in FOLDER/bin. Nothing
# is installed. The suite moves on, so the build is not pinned: remove FOLDER
# to get the latest.
set -euo pipefail

suite=forky
case $1 in
amd64) triplet=x86_64-linux-gnu loader=ld-linux-x86-64.so.2 backend=haswell ;;
arm64) triplet=aarch64-linux-gnu loader=ld-linux-aarch64.so.1 backend=armv8.0_1 ;;
*) echo "ARCH is amd64 or arm64, not $1" >&2 && exit 2 ;;
esac

script=$(realpath "$0")
cmp -s "$script" "$2/fetched-by" && exit 0

mkdir -p "$(dirname "$2")"
out=$(realpath "$2")
work=$(mktemp -d "$out.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"

codename=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
archive=${DEBIAN_ARCHIVE:-$(apt-get update --print-uris | sed -n "s|^'\(.*/debian\)/dists/$codename/InRelease'.*|\1|p" | sed -n 1p)}
if [ -z "$archive" ]; then
	echo "The apt sources name no Debian archive: set DEBIAN_ARCHIVE to the URL of one." >&2
	exit 1
fi

mkdir -p lists/partial cache/archives/partial empty root/bin
: >status
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $archive $suite main" >sources.list
options=(-qq -o "APT::Architecture=$1" -o "APT::Architectures=$1" -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=1
	-o "Dir::Cache=$work/cache" -o "Dir::State::Lists=$work/lists" -o "Dir::State::status=$work/status"
	-o "Dir::Etc::SourceList=$work/sources.list" -o "Dir::Etc::SourceParts=$work/empty" -o Acquire::Retries=3)
apt-get "${options[@]}" update
apt-get "${options[@]}" install --yes --download-only --no-install-recommends "$3"
for package in cache/archives/*.deb; do dpkg-deb -x "$package" root; done
rm -rf root/usr/{share,libexec} "root/usr/lib/$triplet/gconv"

for program in "${@:4}"; do
	cat >"root/bin/$program" <<-SCRIPT
		#!/bin/sh
		usr=\${0%/*}/../usr
		lib=\$usr/lib/$triplet
		export GGML_BACKEND_PATH="\$lib/ggml/backends0/libggml-cpu-$backend.so"
		exec "\$lib/$loader" --library-path "\$lib:\$lib/llama:\$lib/whisper" "\$usr/bin/$program" "\$@"
	SCRIPT
	chmod +x "root/bin/$program"
done
cp "$script" root/fetched-by
rm -rf "$out"
mv root "$out"
