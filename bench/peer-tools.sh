#!/bin/bash
# Runs a command with what Inspect and Harbor need, where this machine lacks it and can fetch it: a newer Docker
# engine, Compose and Python 3.12. Nothing of the machine's is replaced: they are unpacked in bench/out.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PATH:/usr/sbin
out=$PWD/bench/out/tools
has() { command -v "$1" >/dev/null; }
from_conda_forge() { [[ -d $out/$1 ]] || micromamba create -qy -p "$out/$1" --override-channels -c conda-forge "$1=$2" >&2; }

unpack_engine() {
  echo "Unpacking Debian 13's Docker engine in $out" >&2
  mkdir -p "$out/apt/lists/partial"
  mirror=$(apt-get indextargets --format '$(REPO_URI)' "Release: bookworm" | sed -n 1p)
  echo "deb $mirror trixie main" >"$out/apt/sources.list"
  apt=(apt-get -qq -o Dir::Etc::sourcelist="$out/apt/sources.list" -o Dir::Etc::sourceparts=- -o APT::Sandbox::User=root)
  apt+=(-o Dir::State::lists="$out/apt/lists" -o Dir::Cache="$out/apt")
  (cd "$out/apt" && "${apt[@]}" update && "${apt[@]}" download docker.io/trixie && dpkg -x docker.io_*.deb "$out/engine")
  rm -r "$out/apt"
}

# Where no engine answers, scripts/setup.sh starts a private one with the `dockerd` on PATH. Debian 12's is 20.10.
if ((EUID == 0)) && grep -qs bookworm /etc/os-release && ! docker version &>/dev/null; then
  has dockerd || scripts/install-packages.sh docker.io
  if [[ $(dockerd --version) == *" 20.10."* ]]; then
    [[ -d $out/engine ]] || unpack_engine
    PATH=$out/engine/usr/sbin:$PATH
  fi
fi

if has micromamba && ! docker compose version &>/dev/null; then
  from_conda_forge docker-compose 2.40.1
  # Docker finds Compose beside its settings, so it is given a folder with links to the user's.
  rm -rf "$out/config"
  mkdir -p "$out/config/cli-plugins"
  for entry in "${DOCKER_CONFIG:-$HOME/.docker}"/{config.json,contexts}; do
    [[ ! -e $entry ]] || ln -s "$entry" "$out/config/"
  done
  ln -s "$out/docker-compose/bin/docker-compose" "$out/config/cli-plugins/"
  export DOCKER_CONFIG=$out/config
fi

if has micromamba && ! python3.12 --version &>/dev/null; then
  from_conda_forge python 3.12
  mkdir -p "$out/bin"
  ln -sf "$out/python/bin/python3.12" "$out/bin/"
  PATH=$out/bin:$PATH
fi
exec "$@"
