#!/usr/bin/env bash
# A file editor for the agent: view, create, or replace a unique string. It needs only bash, mkdir and ls.
# It is a tool like any of an experiment's own. src/experiment/tools.ts has its description and parameters.

# Lengths and offsets count bytes, so a file in any encoding comes through unchanged.
export LC_ALL=C

fail() {
  printf '%s\n' "$1"
  exit 1
}

# argument NAME: sets the variable NAME, with its final newlines, which $(...) would drop.
argument() {
  [[ -f $SWETRIAL_ARGUMENTS/$1 ]] || fail "${command:-The editor} needs the argument $1."
  if IFS= read -rd '' "$1" <"$SWETRIAL_ARGUMENTS/$1"; then fail "$1 holds a NUL character."; fi
}

read_file() {
  [[ -f $path && -r $path ]] || fail "There is no file $path."
  # `read` succeeds only if it meets its delimiter, a NUL.
  if IFS= read -rd '' content <"$path"; then fail "$path is not a text file."; fi
}

# print_lines FIRST COUNT
print_lines() {
  local all number
  mapfile -t all <"$path"
  ((${#all[@]} > 0)) || { echo "$path is empty." && return; }
  (($1 <= ${#all[@]})) || fail "$path has only ${#all[@]} lines."
  for ((number = $1; number < $1 + $2 && number <= ${#all[@]}; number++)); do
    printf '%d\t%s\n' "$number" "${all[number - 1]%$'\r'}"
  done
  if (($1 > 1 || number <= ${#all[@]})); then echo "[lines $1-$((number - 1)) of ${#all[@]}]"; fi
}

# Sets `at` to the offset of the first `old` in `content`. It bisects, since ${content%%...} takes quadratic time.
find_old() {
  local low=0 high=$((${#content} - ${#old})) middle
  while ((low < high)); do
    middle=$(((low + high) / 2))
    if [[ ${content:low:middle - low + ${#old}} == *"$old"* ]]; then high=$middle; else low=$((middle + 1)); fi
  done
  at=$low
}

view() {
  if [[ -d $path ]]; then exec ls -Ap -- "$path"; fi
  read_file
  from_line=1 lines=200
  if [[ -f $SWETRIAL_ARGUMENTS/from_line ]]; then argument from_line; fi
  if [[ -f $SWETRIAL_ARGUMENTS/lines ]]; then argument lines; fi
  print_lines "$from_line" "$lines"
}

create() {
  argument text
  [[ ! -d $path ]] || fail "$path is a folder."
  local done=Created
  if [[ -e $path ]]; then done=Overwrote; fi
  if [[ $path == ?*/* ]]; then mkdir -p -- "${path%/*}" || exit 1; fi
  printf %s "$text" >"$path" && echo "$done $path."
}

replace() {
  argument old
  argument new
  [[ -n $old ]] || fail "old is empty."
  read_file
  # `view` hides the carriage returns of a file that has them, so the model writes none.
  if [[ $content == *$'\r\n'* && $old$new != *$'\r'* && $content == *"${old//$'\n'/$'\r\n'}"* ]]; then
    old=${old//$'\n'/$'\r\n'} new=${new//$'\n'/$'\r\n'}
  fi
  [[ $content == *"$old"* ]] || fail "old does not occur in $path. It must match exactly, white space included."
  find_old
  [[ ${content:at + 1} != *"$old"* ]] || fail "old occurs more than once in $path. Add the lines around it."
  printf %s "${content:0:at}$new${content:at + ${#old}}" >"$path" || exit 1

  local before added
  mapfile -t before <<<"${content:0:at}"
  mapfile -t added <<<"$new"
  echo "Replaced at line ${#before[@]} of $path:"
  print_lines $((${#before[@]} > 2 ? ${#before[@]} - 2 : 1)) $((${#added[@]} + 4))
}

argument command
argument path
"$command"
