#!/bin/bash
# Usage: fetch-debian.sh FOLDER PACKAGE,PACKAGE...
# Unpacks Debian 12's arm64 packages, with busybox and what they need, into FOLDER.
set -euo pipefail

codename=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
archive=${DEBIAN_ARCHIVE:-$(apt-get update --print-uris | sed -n "s|^'\(.*/debian\)/dists/$codename/InRelease'.*|\1|p" | sed -n 1p)}
rm -rf "$1" "$1.new"
mmdebstrap --quiet --mode=chrootless --variant=extract --architectures=arm64 --format=directory \
	--aptopt="$(apt-config dump | grep -i '^Acquire::.*proxy' || echo 'Acquire::Retries "3";')" \
	--include="$2,busybox-static,base-files" \
	bookworm "$1.new" "${archive:?the apt sources name no Debian archive: set DEBIAN_ARCHIVE to the URL of one}"
mv "$1.new" "$1"
