# Tracks /testbed in a git repository of our own, so that nothing the agent does to .git matters.

STORE=/var/lib/swetrial
HISTORY_COMMITS=1000
CACHES=(__pycache__/ '*.py[co]' '*.egg-info/' .pytest_cache/ .mypy_cache/ .ruff_cache/ .hypothesis/ .tox/ .nox/ .coverage)

# in_store FUNCTION ARGUMENT...
in_store() {
  export LC_ALL=C HOME=$STORE XDG_CONFIG_HOME=$STORE GIT_CONFIG_NOSYSTEM=1 GIT_DIR=$STORE/git GIT_WORK_TREE=/testbed
  [[ -d /testbed ]] || mkdir /testbed
  cd /testbed
  "$@"
}

# Prints the tree of the snapshot, a newline, and the environment for commands.
open_repository() {
  mkdir -p "$STORE/rules"
  find_untouched >"$STORE/untouched"
  print_environment >"$STORE/environment" 2>/dev/null &
  in_store take_snapshot
  wait
  cat "$STORE/environment"
}

take_snapshot() {
  if ! GIT_DIR=.git git rev-parse --quiet --verify HEAD >/dev/null; then
    echo "its image needs git, and a repository with a commit at /testbed." >&2
    return 1
  fi
  git init --quiet --template=
  mkdir "$GIT_DIR/info"
  # The index of an image has the right sizes and times of change, but other inodes.
  printf '%s\n' '[core]' 'checkStat = minimal' 'trustctime = false' 'fsync = none' 'compression = 0' >>"$GIT_DIR/config"
  set_attributes </dev/null
  { cat .git/info/exclude 2>/dev/null || true; printf '\n%s' "${CACHES[@]}"; } >"$GIT_DIR/info/exclude"
  GIT_DIR=.git hide_later_history
  cp -r .git/objects "$GIT_DIR/"
  if [[ -f .git/index ]]; then cp -p .git/index .git/sharedindex.* "$GIT_DIR/" 2>/dev/null || true; fi
  git add --all --ignore-errors 2>/dev/null || (($? == 1))
  git ls-files -z | sed -z 's|^|./|' | sort -z >"$STORE/tracked"
  # What is ignored is settled now, so that a change does not depend on when it was noticed.
  git ls-files -z -- .gitignore '*/.gitignore' | xargs -0r cp --parents -t "$STORE/rules" --
  {
    git ls-files -z --others --ignored --exclude-standard --directory | sed -zn '/__pycache__/d; s|/$||p' |
      { git check-ignore -z --stdin || (($? == 1)); }
    git ls-files -z --stage | sed -zn 's/^160000[^\t]*\t//p'
  } | sed -z 's/[][*?\\]/\\&/g; s|^|-o\x00-path\x00./|' >"$STORE/skipped"
  outline >"$STORE/outline"
  list_files >"$STORE/files"
  git write-tree | tee "$STORE/tree"
}

# Replaces all objects and refs with HEAD's recent history and the tags in it.
hide_later_history() {
  local -x GIT_NO_REPLACE_OBJECTS=1
  local head branch
  head=$(git rev-parse HEAD)
  branch=$(git symbolic-ref --quiet HEAD || true)
  git rev-list --parents -n "$HISTORY_COMMITS" HEAD >"$STORE/commits"
  git for-each-ref --format='%(objectname) %(refname) %(*objectname)' refs/tags |
    awk 'NR == FNR { kept[$1]; next } ($1 in kept) || ($3 in kept) { print $1, $2 }' "$STORE/commits" - >"$STORE/refs"
  { git rev-list --objects --indexed-objects -n "$HISTORY_COMMITS" HEAD; cat "$STORE/refs"; } |
    awk '!seen[$1]++ { print $1 }' >"$STORE/objects"
  holds_only "$(wc -l <"$STORE/objects")" || repack <"$STORE/objects"
  find .git -mindepth 1 -maxdepth 1 -regextype egrep \
    ! -regex '\.git/(HEAD|config|hooks|index|info|modules|objects|shallow|sharedindex.*)' -exec rm -rf {} +
  rm -f .git/info/refs
  mkdir -p .git/refs/{heads,tags}
  { cat "$STORE/refs"; if [[ $branch ]]; then echo "$head $branch"; fi; } >.git/packed-refs
  awk 'NR == FNR { kept[$1]; next } { for (i = 2; i <= NF; i++) if (!($i in kept)) { print $1 >>".git/shallow"; next } }' \
    "$STORE/commits" "$STORE/commits"
}

# Whether the repository has this many objects and no more, here or anywhere else.
holds_only() {
  git count-objects -v | awk -v wanted="$1" '/^(count|in-pack|garbage):/ { n += $2 } /^alternate:/ { n = -1 } END { exit n != wanted }'
}

repack() {
  git -c core.fsync=none -c pack.compression=0 pack-objects --quiet --window=0 --delta-base-offset "$STORE/pack" >/dev/null
  rm -rf .git/objects
  mkdir -p .git/objects/{pack,info}
  mv "$STORE"/pack-* .git/objects/pack/
}

# Files are stored as their bytes, whatever .gitattributes says. Further attributes come from the input.
set_attributes() {
  { echo '* -text -ident !eol !filter !diff !working-tree-encoding'; cat; } >"$GIT_DIR/info/attributes"
}

# Prints the words that make `find` list a folder, and not enter it, if nothing beneath it can have changed.
# Before any write, an overlay copies each folder on the way to the file, which renews that folder's time of change.
find_untouched() {
  [[ $(stat -f -c %T /testbed/ 2>/dev/null) == overlayfs && $(</proc/mounts) != *' /testbed'* ]] || return 0
  printf '%s\n' -type d ! -newerct "@$(($(printf '%(%s)T') - 1))" -prune -printf '%i,%C@ %p\0' -o
}

# A hash that changes when any file does.
outline() {
  local untouched
  mapfile -t untouched <"$STORE/untouched"
  list_files "${untouched[@]}" | md5sum
}

# No write to a file leaves its inode and time of change as they were. Any arguments are for `find`.
list_files() {
  local skipped
  mapfile -td '' skipped <"$STORE/skipped"
  find . \( -name .git "${skipped[@]}" \) -prune -o "$@" \( -type f -o -type l \) -printf '%s %i,%m,%C@ %p\0'
}

# current_tree OVERSIZE_TEXT quick|thorough
# Prints the tree that /testbed now holds, with the text in place of any file of 10 MB or more.
current_tree() {
  # The command that removes a tool is the one to blame, not a later one that needs it.
  hash cat cmp comm cut find git grep head md5sum mv rm sed sort xargs
  # Processes in the background must not change files while they are read.
  kill -STOP -1 2>/dev/null || true
  trap 'kill -CONT -1 2>/dev/null || true' EXIT
  local before now tree
  read -r before <"$STORE/outline"
  # Even for a thorough search: with an older outline kept, a file that came and then went would stay in the tree.
  now=$(outline)
  if [[ $now != "$before" || $2 == thorough ]]; then
    update_tree "$1"
    # In place: emptying an old file first would send the new one to the disk at once.
    echo "$now" 1<>"$STORE/outline"
  fi
  read -r tree <"$STORE/tree"
  echo "$tree"
}

update_tree() {
  list_files >"$STORE/files.new"
  if ! cmp -s "$STORE/files" "$STORE/files.new"; then
    stage_touched_files "$1"
    mv "$STORE/files.new" "$STORE/files"
  fi
  # For the same reason, these are removed and not written over.
  rm -f "$STORE"/{files.new,differing,touched,wanted}
}

stage_touched_files() {
  local s=$STORE
  # A line that only the new list has begins with a tab.
  sort -z "$s/files.new" | comm -z3 <(sort -z "$s/files") - >"$s/differing"
  cut -zd' ' -f3- "$s/differing" | sort -zu >"$s/touched"
  comm -z23 "$s/touched" "$s/tracked" |
    { git -C "$s/rules" --work-tree=. check-ignore --no-index -z --stdin || (($? == 1)); } |
    comm -z23 "$s/touched" - >"$s/wanted"
  [[ -s $s/wanted ]] || return 0
  # Without their old entries, git reads these files whatever their times say.
  git update-index --force-remove -z --stdin <"$s/wanted"
  wanted_of_size '{1,7}' | git update-index --add --replace -z --stdin
  if grep -qzE $'^\t[0-9]{8}' "$s/differing"; then
    wanted_of_size '{8,}' | sed -z "s|^\./|100644 $(printf %s "$1" | git hash-object -w --stdin)\t|" |
      git update-index --add --replace -z --index-info
  fi
  git write-tree >"$s/tree"
}

# The argument is the number of digits in the size.
wanted_of_size() {
  sed -znE "s/^\t[0-9]$1 [^ ]+ //p" "$STORE/differing" | sort -z | comm -z12 - "$STORE/wanted"
}

check_disk() {
  head -c 1000000 /dev/zero >"$STORE/probe"
  rm "$STORE/probe"
}

# make_tree TREE: prints the tree that results from the input, which is file commands of `git fast-import`.
make_tree() {
  { printf 'commit refs/made\ncommitter - <-> 0 +0000\ndata 0\nM 040000 %s ""\n' "$1"; cat; } | git fast-import --quiet --force
  git rev-parse 'refs/made^{tree}'
}

# check_out FROM TO: changes only the files in which the two trees differ.
check_out() {
  git diff-tree -r -z --name-only --diff-filter=D "$1" "$2" | xargs -0r rm -f --
  local -x GIT_INDEX_FILE=$STORE/index.restored
  git read-tree "$2"
  git diff-tree -r -z --name-only --diff-filter=d "$1" "$2" | git checkout-index --force -z --stdin
}

# print_patch FROM TO, with attributes as the input.
print_patch() {
  set_attributes
  git diff-tree -r --patch --binary "$1" "$2"
}

# Applies the patch that is the input, in the harness's ways. Prints nothing unless all of them fail.
apply_patch() {
  local way said
  cat >"$STORE/patch"
  cd /testbed
  [[ -s $STORE/patch ]] || return 0
  for way in 'git apply' 'git apply --3way' 'git apply --reject' 'patch --batch --forward --fuzz=5 -p1 -i'; do
    if [[ $said ]]; then { git checkout -- .; git clean -fd; } &>/dev/null || true; fi
    said+=$($way "$STORE/patch" 2>&1)$'\n' && return 0
  done
  git apply --check --reverse "$STORE/patch" &>/dev/null || printf %s "$said"
}
