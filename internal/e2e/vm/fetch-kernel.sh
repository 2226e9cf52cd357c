#!/bin/bash
# Usage: fetch-kernel.sh VERSION FOLDER
# Makes FOLDER/vmlinuz and FOLDER/base.cpio (busybox and the modules that the
# tests load) from Debian's arm64 packages. The host's dpkg state is untouched.
set -euo pipefail

case $1 in
5.10) suite=bullseye ;;
6.1) suite=bookworm ;;
6.12) suite=trixie ;;
*) echo "KERNEL is 5.10, 6.1 or 6.12, not $1" >&2 && exit 2 ;;
esac
modules=(zram virtio_pci virtio_blk crc32c_generic ext4 i2c-dev vhci-hcd i2c-tiny-usb ina2xx-adc overlay bridge veth tun)

mkdir -p "$2"
out=$(realpath "$2")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

codename=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
archive=${DEBIAN_ARCHIVE:-$(apt-get update --print-uris | sed -n "s|^'\(.*/debian\)/dists/$codename/InRelease'.*|\1|p" | sed -n 1p)}
if [ -z "$archive" ]; then
	echo "The apt sources name no Debian archive: set DEBIAN_ARCHIVE to the URL of one." >&2
	exit 1
fi

mkdir -p lists/partial cache empty root/{bin,modules}
: >status
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $archive $suite main" >sources.list
options=(-qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "APT::Sandbox::User=$(id -un)"
	-o "Dir::Cache=$work/cache" -o "Dir::State::Lists=$work/lists" -o "Dir::State::status=$work/status"
	-o "Dir::Etc::SourceList=$work/sources.list" -o "Dir::Etc::SourceParts=$work/empty" -o Acquire::Retries=3)
apt-get "${options[@]}" update
image=$(apt-cache "${options[@]:1}" depends linux-image-arm64 | awk '/Depends: linux-image/ && !seen++ { print $2 }')
apt-get "${options[@]}" download "$image" busybox-static
for package in *.deb; do dpkg-deb -x "$package" files; done

# A module that is built into this kernel has no file, and needs none.
add_module() {
	local name=${1//-/_} file needed
	file=$(find files -name "${name//_/[-_]}.ko*" -print -quit)
	[ -n "$file" ] && [ ! -e "root/modules/$name.ko" ] || return 0
	xz -dcf "$file" >"root/modules/$name.ko"
	for needed in $(tr '\0' '\n' <"root/modules/$name.ko" | sed -n 's/^depends=//p' | tr , ' '); do
		add_module "$needed"
	done
}
for module in "${modules[@]}"; do add_module "$module"; done

cp "$(find files -path '*bin/busybox' -print -quit)" root/bin/
cp files/boot/vmlinuz-* "$out/vmlinuz"
(cd root && find . | cpio -o -H newc -R 0:0 --quiet) >"$out/base.cpio.new"
mv "$out/base.cpio.new" "$out/base.cpio"
