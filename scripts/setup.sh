#!/bin/bash
# Installs what is missing, builds, and runs the given command with a Docker engine that answers.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PATH:/usr/sbin
has() { command -v "$1" >/dev/null; }
say() { echo "$*" >&2; }
engine_answers() { docker version >/dev/null 2>&1; }

missing=()
has redis-server || has valkey-server || missing+=(redis-server)
has docker && { engine_answers || ((EUID != 0)) || has dockerd; } || missing+=(docker.io)
python3 -c 'import ensurepip' 2>/dev/null || missing+=(python3-venv)
for program in git patch; do has $program || missing+=($program); done
scripts/install-packages.sh ${missing[@]+"${missing[@]}"}

# A linked node_modules belongs to someone else.
if [[ ! -L node_modules && package-lock.json -nt node_modules/.package-lock.json ]]; then
  say "Installing npm packages"
  npm ci --no-audit --no-fund >&2
fi
npm run --silent build >&2
node -e 'import("./dist/worker/grader/harness.js").then((harness) => harness.ensureHarness())
  .catch((error) => { console.error(error.message); process.exitCode = 1; })'

engine_answers && exec "$@"
# An engine with no bridge would delete another engine's docker0.
if ((EUID != 0)) || [[ -e /sys/class/net/docker0 ]]; then
  say "No Docker engine answers. Start Docker Desktop or, on Linux, run this and log in again:"
  say '  sudo systemctl start docker && sudo usermod -aG docker $USER'
  exit 1
fi

data=${SWETRIAL_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/swetrial}/docker
mkdir -p "$data"
exec 9>"$data.lock"
flock -n 9 || { say "Waiting for the other command that uses $data"; flock 9; }
say "No Docker engine answers, so a private one runs until this command ends. Its images stay in $data"
sockets=$(mktemp -d /tmp/swetrial-docker.XXXXXX)
echo '{}' >"$sockets/daemon.json"
export DOCKER_HOST=unix://$sockets/docker.sock
unset DOCKER_CONTEXT DOCKER_TLS_VERIFY
# In a session of its own, so that it outlasts Ctrl-C and the command can still remove its containers.
setsid dockerd -H "$DOCKER_HOST" --config-file "$sockets/daemon.json" --data-root "$data" --exec-root "$sockets/exec" \
  --pidfile "$sockets/pid" --containerd-namespace swetrial --bridge=none \
  --iptables=false --ip6tables=false --ip-forward=false --ip-masq=false >"$data.log" 2>&1 9>&- &
engine=$!
stop_engine() {
  kill $engine 2>/dev/null && wait $engine || :
  umount "$sockets/exec/netns/default" 2>/dev/null || :
  rm -rf "$sockets"
}
trap stop_engine EXIT
until engine_answers; do
  kill -0 $engine 2>/dev/null || { say "The private Docker engine did not start: see $data.log"; exit 1; }
  sleep 0.2
done
"$@" 9>&-
