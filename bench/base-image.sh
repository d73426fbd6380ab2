#!/bin/bash
# Makes the image NAME: a small Debian with PACKAGES (separated by commas), from this machine's own mirror.
# It stands in for public base images, so that no image registry is needed. Needs root and debootstrap.
set -euo pipefail
name=$1 packages=$2
docker image inspect "$name" >/dev/null 2>&1 && exit
echo "Building $name" >&2
root=$(mktemp -d)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"
source /etc/os-release
mirror=$(apt-get indextargets --format '$(REPO_URI)' "Release: $VERSION_CODENAME" | sed -n 1p)
debootstrap --variant=minbase --include="ca-certificates,$packages" "$VERSION_CODENAME" "$root" "$mirror" >/dev/null
rm -f "$root"/var/cache/apt/archives/*.deb
# Builds reach package registries as this machine does, so they trust what it trusts.
cp /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs/"
trust=$(printf ' %s=/etc/ssl/certs/ca-certificates.crt' SSL_CERT_FILE PIP_CERT NODE_EXTRA_CA_CERTS)
tar -C "$root" -c . | docker import --change "ENV$trust" - "$name" >/dev/null
