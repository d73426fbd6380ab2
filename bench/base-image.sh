#!/bin/bash
# Makes a small Debian image, from this machine's own mirror.
# It stands in for public base images, so that no image registry is needed. Needs root and debootstrap.
set -euo pipefail
name=swetrial-bench-base
docker image inspect "$name" >/dev/null 2>&1 && exit
echo "Building $name" >&2
root=$(mktemp -d)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"
source /etc/os-release
mirror=$(apt-get indextargets --format '$(REPO_URI)' "Release: $VERSION_CODENAME" | sed -n 1p)
debootstrap --variant=minbase --include=ca-certificates,git,patch,procps "$VERSION_CODENAME" "$root" "$mirror" >/dev/null
rm -f "$root"/var/cache/apt/archives/*.deb
# Builds reach package registries as this machine does, so they trust what it trusts.
cp /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs/"
trust=$(printf ' %s=/etc/ssl/certs/ca-certificates.crt' SSL_CERT_FILE PIP_CERT NODE_EXTRA_CA_CERTS)
tar -C "$root" -c . | docker import --change "ENV$trust" - "$name" >/dev/null
