import { expect, test } from "vitest";
import { imageAfter, open } from "./support.ts";

// The demo's image has no `git submodule`, so this lays out what that would.
const image = await imageAfter(`
  submodule() {
    mkdir -p $2; git init -q --template= --separate-git-dir $2 $1; echo '*.o' >$1/.gitignore
    if [ "$3" ]; then submodule $1/$3 $2/modules/$3; fi
    for text in old THE-FIX; do echo $text >$1/value; git -C $1 add -A; git -C $1 commit -qm $text; done
    git -C $1 checkout -q HEAD^
  }
  submodule vendor/outer .git/modules/vendor/outer inner; submodule unused .git/modules/unused
  submodule vendor/plain /tmp/plain
  printf '%s\\n' /build/ '*.generated' >.gitignore; mkdir build; seq 3 | tee build/old >version.generated
  git add -A; git commit -qm submodules; rm -r unused /tmp/plain vendor/plain/.git; mkdir unused
  mkdir -p /opt/miniconda3/pkgs/text-9.0 /opt/miniconda3/envs; echo THE-FIX >/opt/miniconda3/pkgs/text-9.0/fixed`);

test.concurrent("the patch holds edits in submodules and named ignored files, and lists what stays out", async () => {
  await using sandbox = await open({ image });
  await using fresh = await open({ image });
  const edited = [
    "new.generated",
    "vendor/outer/inner/value",
    "vendor/outer/new",
    "vendor/outer/value",
    "vendor/plain/value",
    "version.generated",
  ];
  await sandbox.sh(
    `echo fix | tee -a ${edited.join(" ")} build/old vendor/outer/a.o; git -C vendor/outer commit -qam mine`,
  );
  expect((await sandbox.changes()).map(({ path }) => path).sort()).toEqual(edited.slice(1, -1));
  expect((await sandbox.patch(["."])).left_out).toEqual([
    "build/old",
    "new.generated",
    "vendor/outer/a.o",
    "version.generated",
  ]);

  const { patch, left_out } = await sandbox.patch(["vendor", "new.generated", "/testbed/version.generated"]);
  expect(left_out).toEqual(["build/old", "vendor/outer/a.o"]);
  expect(await fresh.sh(`git apply <<'END-OF-PATCH'\n${patch}END-OF-PATCH`)).toBe("");
  expect(await fresh.sh(`tail ${edited.join(" ")}`)).toBe(await sandbox.sh(`tail ${edited.join(" ")}`));
  expect(await fresh.apply("not a patch\n")).toMatch(/No valid patches|unrecognized input/);
});

test.concurrent("a deleted ignored file is in the patch if it is named, and is listed otherwise", async () => {
  await using sandbox = await open({ image });
  await sandbox.sh("rm -r build version.generated; echo fix >>README.md");
  expect((await sandbox.patch()).left_out).toEqual(["build/", "version.generated"]);
  const { patch, left_out } = await sandbox.patch(["README.md", "version.generated", "build"]);
  expect([patch.match(/^--- .*\n.*/gm), left_out]).toEqual([
    ["--- a/README.md\n+++ b/README.md", "--- a/version.generated\n+++ /dev/null"],
    ["build/"],
  ]);
});

test.concurrent("the later commits of submodules and conda's package cache cannot be read", async () => {
  await using sandbox = await open({ image });
  const objects = `for folder in $(find .git -name objects); do
    GIT_WORK_TREE=/tmp git --git-dir $folder/.. cat-file --batch-all-objects --batch; done`;
  expect(await sandbox.sh(`(${objects}; grep -r '' /opt) | grep -ac THE-FIX`)).toBe("0\n");
  const history =
    "git status --short; for in in vendor/outer{,/inner}; do git -C $in log --format=%s; git -C $in fsck; done; ls /opt/*";
  expect(await sandbox.sh(history)).toBe("old\nold\nenvs\npkgs\n");
});

test.concurrent("a merge of an old branch does not end the history", async () => {
  const merged = await imageAfter(`root=$(git rev-parse HEAD); branch=$(git symbolic-ref HEAD)
    commit() { printf 'commit %s\\nmark :%s\\ncommitter a <a> %s +0000\\ndata 0\\n' $1 $2 $((2000000000 + $2)); }
    { commit refs/heads/old 1; echo from $root; commit $branch 2; echo from $root
      for n in $(seq 3 1100); do commit $branch $n; done; echo merge :1; commit $branch 1101
    } | git fast-import --quiet`);
  await using sandbox = await open({ image: merged });
  expect(await sandbox.sh("git rev-list --count HEAD; git fsck")).toBe("1001\n");
});

test.concurrent("what is left out is listed within bounds, and a patch that JSON would swell is cut down", async () => {
  await using sandbox = await open({ image });
  await sandbox.sh("echo fix >>README.md; touch build/{1..1100}; head -c 4000000 /dev/zero | tr '\\0' '\\1' >a");
  const { patch, left_out } = await sandbox.patch();
  expect([patch.match(/^\+\+\+ .*/gm), left_out.length, left_out[0], left_out.at(-1)]).toEqual([
    ["+++ b/README.md"],
    1001,
    "a",
    "and 101 more",
  ]);
});
