# Hides what an image knows of the time after the task's commit, where the fix can be read.

HISTORY_COMMITS=1000

# Prints the caches of package managers, which can hold a later release of the project.
print_package_caches() {
  local folder entry
  for folder in {/opt,/root,/usr/local,/home/*}/{,.}*{conda,forge,mamba}*/pkgs /root/.cache/pip; do
    for entry in "$folder"/*; do
      # An emptied cache keeps these.
      [[ -e $entry && ! ${entry##*/} =~ ^(urls.*|cache|.*\.lock)$ ]] || continue
      printf '%s\0' "$folder"
      break
    done
  done
}

# hide_later_history GIT_FOLDER: replaces all objects and refs with HEAD's recent history and the tags in it.
hide_later_history() {
  local -x GIT_NO_REPLACE_OBJECTS=1 GIT_DIR=$1
  local head branch s=$STORE
  head=$(git rev-parse --quiet --verify HEAD) || return 0
  branch=$(git symbolic-ref --quiet HEAD || true)
  # With their parents: git hides all parents of a commit that lacks one, so one old parent would end the history.
  git rev-list --parents -n $((HISTORY_COMMITS - 1)) HEAD | awk '{ for (i = 1; i <= NF; i++) if (!seen[$i]++) print $i }' >"$s/kept"
  git rev-list --parents --no-walk=unsorted --stdin <"$s/kept" >"$s/commits"
  git for-each-ref --format='%(objectname) %(refname) %(*objectname)' refs/tags |
    awk 'NR == FNR { kept[$1]; next } ($1 in kept) || ($3 in kept) { print $1, $2 }' "$s/kept" - >"$s/refs"
  { git rev-list --objects --indexed-objects --no-walk=unsorted --stdin <"$s/kept"; cat "$s/refs"; } |
    awk '!seen[$1]++ { print $1 }' >"$s/objects"
  holds_only "$(wc -l <"$s/objects")" || repack <"$s/objects"
  find "$1" -mindepth 1 -maxdepth 1 -regextype egrep \
    ! -regex '.*/(HEAD|config|hooks|index|info|modules|objects|shallow|sharedindex[^/]*)' -exec rm -rf {} +
  rm -f "$1/info/refs"
  mkdir -p "$1"/refs/{heads,tags}
  { cat "$s/refs"; if [[ $branch ]]; then echo "$head $branch"; fi; } >"$1/packed-refs"
  SHALLOW=$1/shallow awk 'NR == FNR { kept[$1]; next }
    { for (i = 2; i <= NF; i++) if (!($i in kept)) { print $1 >>ENVIRON["SHALLOW"]; next } }' "$s/kept" "$s/commits"
}

# Whether the repository has this many objects and no more, here or anywhere else.
holds_only() {
  git count-objects -v | awk -v wanted="$1" '/^(count|in-pack|garbage):/ { n += $2 } /^alternate:/ { n = -1 } END { exit n != wanted }'
}

repack() {
  git -c core.fsync=none -c pack.compression=0 pack-objects --quiet --window=0 --delta-base-offset "$STORE/pack" >/dev/null
  rm -rf "$GIT_DIR/objects"
  mkdir -p "$GIT_DIR"/objects/{pack,info}
  mv "$STORE"/pack-* "$GIT_DIR/objects/pack/"
}
