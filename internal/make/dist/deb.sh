#!/bin/sh
# Packs DIST/edgesoak-linux-ARCH as a .deb, with completions, and the manual with its examples.
# Usage, from the top of the repository: deb.sh VERSION ARCH DIST
set -eu
arch=$2 dist=$3

# A package's version starts with a digit, and a hyphen would begin its revision.
version=$(printf %s "${1#v}" | tr -c 'A-Za-z0-9.+~' +)
case $version in
[0-9]*.*) ;;
*) version="0~git$(git log -1 --format=%ct 2>/dev/null || echo 0).$version" ;;
esac

root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
umask 022
chmod 755 "$root"
share=$root/usr/share
mkdir -p "$root/DEBIAN" "$root/usr/bin" "$share/doc/edgesoak/docs" \
	"$share/bash-completion/completions" "$share/zsh/vendor-completions" "$share/fish/vendor_completions.d"

install -m 755 "$dist/edgesoak-linux-$arch" "$root/usr/bin/edgesoak"
install -m 644 README.md "$share/doc/edgesoak"
cp -R docs/. "$share/doc/edgesoak/docs"
chmod -R u=rwX,go=rX "$share/doc"
bin/edgesoak completion bash >"$share/bash-completion/completions/edgesoak"
bin/edgesoak completion zsh >"$share/zsh/vendor-completions/_edgesoak"
bin/edgesoak completion fish >"$share/fish/vendor_completions.d/edgesoak.fish"

bin/edgesoak licences >"$share/doc/edgesoak/third-party-licences"

cat >"$root/DEBIAN/control" <<CONTROL
Package: edgesoak
Version: $version
Architecture: $arch
Maintainer: edgesoak
Installed-Size: $(du -sk "$root/usr" | cut -f1)
Section: utils
Priority: optional
Suggests: zstd, openssh-client
Description: acceptance tests for local inference on edge devices
 edgesoak loads a local inference server as a product would, records power,
 heat, clocks and memory on the same clock as the tokens, and gives a verdict.
CONTROL

# gzip, because the dpkg of older JetPack and Debian images cannot read zstd.
dpkg-deb --root-owner-group -Zgzip --build "$root" "$dist/edgesoak_${version}_$arch.deb"
