# Copies files and runs git for the harness, in the container's first process. Through Docker's own calls, each of
# these would take longer than its work.

# Docker's exec would not inherit an entrypoint's umask.
umask 022
# Found before the patch is applied, which could put others on the PATH.
hash cat head mkdir

# Spares the image's entrypoint, if that still runs: the container would end with it.
kill_tests() {
  local path
  if (($$ == 1)); then
    kill -9 -1
  else
    for path in /proc/[0-9]*; do ((${path#/proc/} <= $$)) || kill -9 "${path#/proc/}"; done
  fi
}

# write_file PATH, with the bytes as the input.
write_file() {
  if ((EUID != 0)); then
    echo "its image's entrypoint must stay root, as the harness's commands are." >&2
    return 1
  fi
  [[ -d ${1%/*}/ ]] || mkdir -p "${1%/*}"
  cat >"$1"
}

# run_program MARKER FOLDER WORD...
run_program() {
  printf %s "$1"
  (
    # Docker's status for this. With 1, a missing folder would pass for a patch that git has rejected.
    cd "$2" || exit 126
    # In a new container every file looks changed to git. `git diff` would read them all twice, and then refresh the
    # index as this does with one reading.
    [[ ${*:3} != 'git -c core.fileMode=false diff' ]] || git -c core.fileMode=false update-index -q --refresh &>/dev/null
    exec "${@:3}"
  ) </dev/null 2>&1 5>&-
  printf %s%03d "$1" $?
}
