# Runs the agent's commands, in the container's first process.
# It never waits for a command, so it always sees the next request, or the end of its input.

check_disk() {
  head -c 1000000 /dev/zero >"$STORE/probe"
  rm "$STORE/probe"
}

# The variables and functions of an interactive shell, as a script. Many a .bashrc does nothing for any other shell.
print_environment() {
  bash --rcfile /root/.bashrc -ic \
    '{ unset PWD OLDPWD SHLVL PS1 BASH_ENV; shopt -p extglob; declare -px; declare -f; } >&3' 3>&1 >/dev/null </dev/null
}

# start_command MARKER COMMAND
# Each command has its own pipe, which a relay copies to the worker until the command's status has passed.
start_command() {
  marker=$1
  earlier=(/proc/[0-9]*)
  printf %s "$marker"
  exec 3< <(run_command "$2" </dev/null 5>&-)
  runner=$!
  start_relay
}

run_command() {
  # Short of memory, the kernel kills a command before this shell.
  echo 1000 >/proc/self/oom_score_adj
  cd /testbed
  # With a process group of its own, `kill 0` reaches only the command.
  set -m
  if ((${#1} < 30000)); then
    (BASH_ENV=/dev/fd/4 exec -a bash "$BASH" -c -- "$1" 2>&1 4<<<"$environment")
  else
    # The kernel limits the length of an argument.
    (BASH_ENV=/dev/fd/4 exec -a bash "$BASH" -c 'eval "$(</dev/fd/6)" 6<&-' 2>&1 4<<<"$environment" 6<<<"$1")
  fi
  printf %s%03d "$marker" $?
}

# If the pipe ends with no status, the command has killed its own runner.
start_relay() {
  cat - /dev/fd/4 <&3 4<<<"${marker}137" &
  relay=$!
}

check_relay() {
  kill -0 "$relay" || start_relay
}

# Kills what the command started, daemons too, and spares what earlier commands left running.
kill_command() {
  local path killed=1
  local -A spared=()
  for path in "${earlier[@]}"; do spared[${path#/proc/}]=1; done
  spared[$relay]=1
  while ((killed)); do
    killed=0
    for path in /proc/[0-9]*; do
      if [[ $path != "/proc/$runner" ]] && is_new "${path#/proc/}"; then kill -9 "${path#/proc/}" && killed=1; fi
    done
  done
  kill -CONT "$runner" "$relay"
  check_relay
  # An earlier process may hold the pipe open after the runner was killed.
  if ((++kills > 20)); then printf %s137 "$marker"; fi
}

# Whether a process is alive and descends from none that is spared.
is_new() {
  local pid=$1 stat
  while ((pid > 1)); do
    [[ ${spared[$pid]} ]] && return 1
    stat=
    read -rd '' stat <"/proc/$pid/stat"
    stat=(${stat##*) })
    [[ ${stat[0]:-Z} == Z ]] && return 1
    pid=${stat[1]}
  done
  [[ $1 != 1 ]]
}

# What is left in the background may go on writing, to nobody.
finish_command() {
  kills=0
  kill -9 "$relay"
  wait "$relay" || {
    cat <&3 >/dev/null &
    not_the_agents[$!]=1
  }
  exec 3<&-
}
