#!/bin/bash
# Follows docs/tutorial.md to the letter, with the `swetrial` that is on the PATH.
set -euo pipefail
tutorial=$(dirname "$0")/../docs/tutorial.md
log=$(mktemp)
trap 'rm -f "$log"' EXIT

# A block of `sh` is typed in, and a block with `file=PATH` is saved there.
steps() {
  echo 'set -e'
  awk '
    /^```sh$/ { inside = 1; next }
    /^```[a-z]+ file=/ { inside = saving = 1; print "cat >" substr($2, 6) " <<\\END_OF_FILE"; next }
    /^```$/ { if (saving) print "END_OF_FILE"; inside = saving = 0 }
    inside' "$tutorial"
  echo '(($(wc -l <strategies/recent.ts) < 40))'
  echo 'cd / && rm -r "$OLDPWD"'
}

platform=$(case $(uname -m) in aarch64 | arm64) echo arm64 ;; *) echo amd64 ;; esac)
steps | sed "s|linux/amd64|linux/$platform|" | swetrial practice 2>&1 | tee "$log"

for expected in 'Compaction after step' 'recent is not shown to differ from handoff' '+Keep exact paths and names.'; do
  grep -qF -- "$expected" "$log" || { echo "The tutorial did not print: $expected" >&2 && exit 1; }
done
