# What every container's first process can do. No signal from inside the container can kill or stop it.
# A reply is: marker, output, marker, a status of three digits.

exec 5>&2 2>/dev/null

# The engine leaves this file empty where the network is disabled.
[[ -s /etc/hosts ]] || printf '127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n' >/etc/hosts

# call MARKER INPUT_BYTES FUNCTION ARGUMENT...
call() {
  printf %s "$1"
  if (($2)); then head -c "$2" | strictly "${@:3}"; else strictly "${@:3}" </dev/null; fi
  (($? == 0)) || exit 1
  printf %s000 "$1"
}

strictly() (
  exec 2>&5
  set -eo pipefail
  shopt -s inherit_errexit
  "$@"
)

cores=$(unset OMP_NUM_THREADS OMP_THREAD_LIMIT && nproc)
GAUGE_FILES=(
  /proc/pressure/memory
  /sys/fs/cgroup/{cpu.stat,memory.events,memory.peak}
  /sys/fs/cgroup/{cpuacct/cpuacct.usage,memory/memory.{failcnt,max_usage_in_bytes,oom_control}}
)

# Prints one line for gauges.ts. It starts no process, since the container may have none to spare.
print_gauges() {
  # This shell is among the runnable threads.
  local path text line runnable=-1 blocked=0
  for path in /proc/[0-9]*/task/*/stat; do
    read -r text <"$path" || continue
    case ${text##*) } in
      R*) ((++runnable < cores)) || break ;;
      D*) ((++blocked)) ;;
    esac
  done
  read -r text </proc/meminfo
  line="cores $cores runnable $runnable blocked $blocked $text"
  for path in "${GAUGE_FILES[@]}"; do
    text=
    read -rd '' text <"$path"
    line+=" ${path##*/} ${text//$'\n'/ }"
  done
  printf '\ngauges: %s\n' "$line" >&5
}
