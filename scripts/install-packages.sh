#!/bin/bash
# Installs Debian packages, and leaves none of the services that come with them running or enabled.
set -euo pipefail
(($#)) || exit 0
if ((EUID != 0)) || ! command -v apt-get >/dev/null; then
  echo "Missing: $*. On Debian or Ubuntu, run: sudo apt-get install $*" >&2
  exit 1
fi

echo "Installing with apt: $*" >&2
units() { find /lib/systemd/system/ -name '*.service' -printf '%f\n' -o -name '*.socket' -printf '%f\n' 2>/dev/null || :; }
before=$(units)
if [[ ! -e /usr/sbin/policy-rc.d ]]; then
  trap 'rm /usr/sbin/policy-rc.d' EXIT
  install <(printf '#!/bin/sh\nexit 101\n') /usr/sbin/policy-rc.d
fi
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
apt-get update -qq
packages=("$@")
# Newer Debians keep the `docker` command in a package of its own.
if [[ $* == *docker.io* ]] && ! command -v docker >/dev/null && [[ $(apt-cache madison docker-cli) ]]; then
  packages+=(docker-cli)
fi
apt-get install -qq --no-install-recommends --no-upgrade --no-remove -o DPkg::Lock::Timeout=300 "${packages[@]}" >/dev/null
for unit in $(units | grep -vxF "$before"); do
  systemctl disable "$unit" 2>/dev/null || :
  systemctl stop "$unit" 2>/dev/null || :
  update-rc.d "${unit%.service}" disable 2>/dev/null || :
done
