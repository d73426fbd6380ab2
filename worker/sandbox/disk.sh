# Finds, reads and restores the files that the agent makes, anywhere in the container.

printf -v STARTED '%(%s)T' -2
SINCE=@$((STARTED - 1))
# Python writes its bytecode again when it is missing, and it would be most of every journal.
SKIPPED=(\( -name '*.cpython-*.pyc' -o -path /proc -o -path /sys -o -path "$STORE" \) -prune -o)

# Notes the file systems that can be written, and the processes that the image itself has started.
open_disk() {
  local path options above=()
  running=0
  roots=(/ /dev/shm)
  while read -r _ path _ options _; do
    printf -v path %b "$path"
    [[ $options == ro* || $path =~ ^/($|(dev|proc|sys)(/|$)) ]] || roots+=("$path")
  done </proc/mounts
  # The engine may have copied the folders above a mount long before this shell started. They must not pass for old.
  for path in "${roots[@]:2}"; do
    while path=${path%/*} && [[ $path ]]; do above+=("$path"); done
  done
  [[ ! $above ]] || chmod u+r "${above[@]}"
  for path in /proc/[0-9]*; do not_the_agents[${path#/proc/}]=1; done
}

# Stops every process, so that none changes a file while it is read. One that has just appeared gets a moment to end
# first, since git and others leave a helper behind for a few milliseconds.
freeze() {
  local waits=$((running ? 0 : 10))
  while agent_is_running && ((waits--)); do sleep 0.02; done
  kill -STOP -1
  if agent_is_running; then running=1; else running=0; fi
}

# Prints 1 or 0, for whether a process of the agent's was running at `freeze`, then all that has changed since the container started.
# No write leaves a file's inode and time of change as they were. Before a write, an overlay copies each folder on the
# way to the file, which renews that folder's time of change. So nothing beneath an old folder needs a look.
list_disk() {
  # If a command has removed one of these, fail now, so that a later command is not taken for the cause.
  for tool in cat cmp comm cut find git grep head mv rm sed sort xargs; do hash $tool; done
  printf %d "$running"
  LC_ALL=C exec find "${roots[@]}" -xdev "${SKIPPED[@]}" -newerct "$SINCE" -printf '%y %m %U %G %s %T@ %n %i,%C@ %p\0%l\0' \
    -o -type d ! -path / -fstype overlay -prune
}

agent_is_running() {
  local path pid stat
  for path in /proc/[0-9]*; do
    pid=${path#/proc/}
    [[ $pid == "$runner" || ${not_the_agents[$pid]} ]] && continue
    stat=
    read -rd '' stat <"$path/stat"
    [[ ${stat##*) } == [^ZX]* ]] && return 0
  done
  return 1
}

# These two run at most steps, so they reply by themselves and start one process each. The worker sees what is missing.
# list_folders MARKER FOLDER...
list_folders() {
  printf %s "$1"
  LC_ALL=C find "${@:2}" -mindepth 1 -maxdepth 1 "${SKIPPED[@]}" -printf '%y%p\0' </dev/null
  printf %s000 "$1"
}

# read_files MARKER FILE...
read_files() {
  printf %s "$1"
  LC_ALL=C cat "${@:2}" </dev/null
  printf %s000 "$1"
}

# These two print nothing unless they fail.
remove_files() {
  xargs -0r rm -rf -- 2>&1 || true
}

unpack() {
  tar --extract --absolute-names --numeric-owner --same-permissions --warning=none --file - 2>&1 || echo 'tar failed.'
  cat >/dev/null
}
