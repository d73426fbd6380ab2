#!/bin/bash
# Installs the last commit as a user would, from a tarball and from a git URL, and uses it outside the checkout.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export TMPDIR=$scratch npm_config_audit=false npm_config_fund=false npm_config_loglevel=error
fingerprint() { node -e "import('$1/dist/src/formats/fingerprint.js').then((own) => console.log(own.fingerprint().code))"; }

try() {
  local package=$1 swetrial=$2
  mkdir "$scratch/user" && cd "$scratch/user"
  "$swetrial" demo >demo.txt 2>&1 || { cat demo.txt; exit 1; }
  "$swetrial" report published | grep -F 82/100
  "$swetrial" report published --format html --out published.html
  "$swetrial" init context-compaction
  diff <(fingerprint "$checkout") <(fingerprint "$package")
  cd "$checkout" && rm -r "$scratch/user"
}

echo "From a tarball"
npm pack --pack-destination "$scratch" >/dev/null
npm install --global --prefix "$scratch/global" "$scratch"/swetrial-*.tgz
try "$scratch/global/lib/node_modules/swetrial" "$scratch/global/bin/swetrial"
PATH=$scratch/global/bin:$PATH scripts/check-tutorial.sh

echo "From a git URL"
mkdir "$scratch/project"
(cd "$scratch/project" && echo '{}' >package.json && npm install "git+file://$checkout#$(git -C "$checkout" rev-parse HEAD)")
try "$scratch/project/node_modules/swetrial" "$scratch/project/node_modules/.bin/swetrial"

echo "The tutorial's strategy, against the package's types"
sed -n '/^```ts file=/,/^```$/{//!p}' docs/tutorial.md >"$scratch/project/strategy.mts"
cd "$scratch/project"
"$checkout/node_modules/.bin/tsc" --noEmit --strict --skipLibCheck --module nodenext --target es2023 strategy.mts
