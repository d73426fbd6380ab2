# Tracks /testbed in a git repository of our own, so that nothing the agent does to .git matters.

STORE=/var/lib/swetrial

# in_store FUNCTION ARGUMENT...
in_store() {
  export LC_ALL=C HOME=$STORE XDG_CONFIG_HOME=$STORE GIT_CONFIG_NOSYSTEM=1 GIT_DIR=$STORE/git GIT_WORK_TREE=/testbed
  [[ -d /testbed ]] || mkdir /testbed
  cd /testbed
  "$@"
}

# open_repository IGNORED_PATTERN...
# Prints the tree that the repository starts with, its real path, and the environment for commands.
open_repository() {
  mkdir -p "$STORE/rules"
  print_environment >"$STORE/environment" 2>/dev/null &
  in_store record_start "$@"
  pwd -P
  wait
  cat "$STORE/environment"
}

record_start() {
  if ! GIT_DIR=.git git rev-parse --quiet --verify HEAD >/dev/null; then
    echo "its image needs git, and a repository with a commit at /testbed." >&2
    return 1
  fi
  git init --quiet --template=
  mkdir "$GIT_DIR/info"
  # The index of an image has the right sizes and times of change, but other inodes.
  printf '%s\n' '[core]' 'checkStat = minimal' 'trustctime = false' 'fsync = none' 'compression = 0' >>"$GIT_DIR/config"
  set_attributes </dev/null
  { cat .git/info/exclude 2>/dev/null || true; printf '\n%s' "$@"; } >"$GIT_DIR/info/exclude"
  hide_later_history .git
  cp -r .git/objects "$GIT_DIR/"
  if [[ -f .git/index ]]; then cp -p .git/index .git/sharedindex.* "$GIT_DIR/" 2>/dev/null || true; fi
  add_all
  take_in_submodules
  git ls-files -z | sed -z 's|^|./|' | sort -z >"$STORE/tracked"
  # What is ignored is settled now, so that a change does not depend on when it was noticed.
  git ls-files -z -- .gitignore '*/.gitignore' | xargs -0r cp --parents -t "$STORE/rules" --
  git ls-files -z --others --ignored --exclude-standard --directory |
    sed -zn -e "/__pycache__/d; w $STORE/ignored" -e 's|/$||p' |
    { git check-ignore -z --stdin || (($? == 1)); } | sed -z 's/[][*?\\]/\\&/g; s|^|-o\x00-path\x00./|' >"$STORE/skipped"
  list_files >"$STORE/files"
  git write-tree | tee "$STORE/tree"
}

add_all() {
  git add --all --ignore-errors 2>/dev/null || (($? == 1))
}

# Tracks a submodule's files as the repository's own, since `git apply` reaches them by their paths. Cuts its history too.
take_in_submodules() {
  local modules module folder path found=1
  local -A seen=() in_use=()
  # Each round finds the submodules of those in the round before.
  while ((found)); do
    found=0
    mapfile -td '' modules < <(git ls-files -z --stage | sed -zn 's/^160000[^\t]*\t//p')
    for module in "${modules[@]}"; do
      git update-index --force-remove -- "$module"
      [[ ${seen[$module]} ]] && continue
      seen[$module]=1 found=1
      folder=$(in_submodule "$module" git rev-parse --absolute-git-dir 2>/dev/null) || continue
      in_use[$folder]=1
      hide_later_history "$folder"
      in_submodule "$module" git ls-files -z | while IFS= read -rd '' path; do printf '%s\0' "$module/$path"; done |
        git update-index --add --remove --replace -z --stdin 2>/dev/null || true
    done
    if ((found)); then add_all; fi
  done
  [[ -d .git/modules ]] || return 0
  # One that is not checked out has no place in its history to cut at.
  find "$(pwd -P)/.git/modules" -name objects -prune -execdir test -f HEAD \; -printf '%h\0' >"$STORE/modules"
  while IFS= read -rd '' folder; do [[ ${in_use[$folder]} ]] || rm -rf "$folder"; done <"$STORE/modules"
}

# in_submodule FOLDER COMMAND...
in_submodule() (
  cd "./$1" && GIT_DIR=.git GIT_WORK_TREE=. "${@:2}"
)

# Files are stored as their bytes, whatever .gitattributes says. Further attributes come from the input.
set_attributes() {
  { echo '* -text -ident !eol !filter !diff !working-tree-encoding'; cat; } >"$GIT_DIR/info/attributes"
}

# No write to a file leaves its inode and time of change as they were.
list_files() {
  local skipped
  mapfile -td '' skipped <"$STORE/skipped"
  find . \( -name .git "${skipped[@]}" \) -prune -o \( -type f -o -type l \) -printf '%s %i,%m,%C@ %p\0'
}

# current_tree OVERSIZE_TEXT
# Prints the tree that /testbed now holds, with the text in place of any file of 10 MB or more.
current_tree() {
  local tree
  list_files >"$STORE/files.new"
  if ! cmp -s "$STORE/files" "$STORE/files.new"; then
    stage_touched_files "$1"
    mv "$STORE/files.new" "$STORE/files"
  fi
  # Removed and not written over: emptying an old file would send the new one to the disk at once.
  rm -f "$STORE"/{files.new,differing,touched,wanted}
  read -r tree <"$STORE/tree"
  echo "$tree"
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

# tree_with TREE: prints the tree with the paths in the input as they are now, ignored or not, if they are under 10 MB.
tree_with() {
  local -x GIT_INDEX_FILE=$STORE/index.named
  git read-tree "$1"
  { xargs -0r "$BASH" -c 'find "$@" -maxdepth 0 ! -type d -size -10000000c -print0' - 2>/dev/null || true; } |
    git update-index --add --replace -z --stdin 2>/dev/null || true
  git write-tree
}

# Prints those of the paths in the input that the repository's rules ignore.
ignored_among() {
  { git -C "$STORE/rules" --work-tree=. check-ignore --no-index -z --stdin || (($? == 1)); } | sort -z |
    comm -z23 - "$STORE/tracked"
}

# Prints the ignored files and folders that the repository began with and no longer has. A folder counts as one.
deleted_ignored() {
  local path
  while IFS= read -rd '' path; do
    [[ -e $path || -L $path ]] || printf './%s\0' "$path"
  done <"$STORE/ignored"
}

# all_exist PATH...: prints 1 if so.
all_exist() {
  local path
  for path; do [[ -e $path || -L $path ]] || return 0; done
  printf 1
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
