import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { imageAfter, open } from "./support.ts";

const image = await imageAfter(`
  printf 'one\\r\\ntwo\\r\\n' >crlf; printf 'a\\nb' >unended; printf 'caf\\xe9\\n' >latin; printf '\\0\\1' >binary
  mkdir -p folder/deep build; echo kept >folder/deep/file; echo text >text; ln -s text link; echo old >build/object
  printf 'build/\\n*.log\\n' >.gitignore; echo tracked >tracked.log; echo '* text=auto' >folder/.gitattributes
  echo '*.bat text eol=crlf' >>folder/.gitattributes; cp crlf folder/a.bat; touch -d 2020-01-01 folder/a.bat
  git add -A; git add -f tracked.log; git commit -qm 'The base'; git tag -am old v1; git branch -m work
  git checkout -qb future; echo THE-FIX >>text; git commit -qam THE-FIX; git tag -am THE-FIX v2; git tag light
  git update-ref refs/remotes/origin/main HEAD; git gc -q; echo THE-FIX-2 >>text; git stash -q
  git checkout -q work; git reset -q --hard future; git reset -q --hard v1
  echo dirty >>text; echo untracked >untracked; echo staged >staged; git add staged`);

const LISTING = `find . -name .git -prune -o -name .gitattributes -o -type l -printf '%p %l\\n' -o -type f \\
  \\( -perm -100 -printf '%p x\\n' -o -true \\) -exec md5sum {} + | sort | od -An -c`;

const pathsOf = (changes) => changes.map(({ path }) => path).sort();
const pathsIn = (patch) => [...patch.matchAll(/^diff --git a\/(\S+)/gm)].map(([, path]) => path);

test("nothing later than the base can be read, and its history still can", async () => {
  await using sandbox = await open({ image });
  const everything = `git cat-file --batch-all-objects --batch; git reflog --all; grep -ra '' .git
    git --git-dir /var/lib/swetrial/git cat-file --batch-all-objects --batch`;
  expect(await sandbox.sh(`(${everything}) | grep -acE 'THE-FIX|future|origin'`)).toBe("0\n");
  expect(await sandbox.sh("git log --format=%s; git describe; git branch; git status --short; git fsck")).toBe(
    "The base\nRelease 1.0\nv1\n* work\nA  staged\n M text\n?? untracked\n",
  );
  expect(await sandbox.sh("git diff; git blame -s crlf")).toMatch(/\+dirty\n.*one/s);
});

test("one object that no ref leads to is hidden too", async () => {
  await using sandbox = await open({ image: await imageAfter("echo THE-FIX | git hash-object -w --stdin") });
  expect(await sandbox.sh("git cat-file --batch-all-objects --batch | grep -ac THE-FIX")).toBe("0\n");
});

test("a long history is cut to its last 1,000 commits", async () => {
  const long = await imageAfter(`for n in $(seq 1100); do
      printf 'commit %s\\ncommitter a <a> %s +0000\\ndata 0\\n' $(git symbolic-ref HEAD) $n
      if [ $n = 1 ]; then echo "from $(git rev-parse HEAD)"; fi
    done | git fast-import --quiet; git checkout -q --detach`);
  await using sandbox = await open({ image: long });
  expect(await sandbox.sh("git log -p --format=tformat:commit | grep -cx commit; git fsck")).toBe("1000\n");
});

test("an image with no repository is refused with the cause", async () => {
  await expect(open({ image: await imageAfter("rm -rf .git") })).rejects.toThrow(
    /repository with a commit at \/testbed/,
  );
});

test("changes are what differs since the last call, without the image's own edits, ignored files or caches", async () => {
  await using sandbox = await open({ image });
  const after = async (command) => {
    await sandbox.sh(command);
    return sandbox.changes();
  };
  const quiet = "touch text crlf; echo new >build/object; echo x >a.log; mkdir __pycache__; echo x >__pycache__/a.pyc";
  expect(await after(quiet)).toEqual([]);
  expect(await sandbox.patch()).toEqual({ patch: "", left_out: ["a.log", "build/object"] });
  expect(await after("echo 1 >tracked.log; rm link; chmod +x unended")).toEqual([
    { path: "link", mode: null },
    { path: "tracked.log", mode: "100644" },
    { path: "unended", mode: "100755" },
  ]);
  const sameSizeAndTime = "touch -r tracked.log /tmp/t; echo 2 >tracked.log; touch -r /tmp/t tracked.log";
  expect(await after(sameSizeAndTime)).toEqual([{ path: "tracked.log", mode: "100644" }]);
  expect(pathsOf(await after("mv folder/deep folder/moved"))).toEqual(["folder/deep/file", "folder/moved/file"]);
  expect(pathsOf(await after("rm .gitignore; echo y >>a.log"))).toEqual([".gitignore"]);
  expect(await after("true")).toEqual([]);
});

describe.concurrent("changes are found deep in old folders, and again at the next step", () => {
  const EDITS = [
    ["echo 1 >>file", ["file"], "echo 2 >>file", ["file"]],
    ["rm file", ["file"], "rm other", ["other"]],
    ["echo 1 >new", ["new"], "rm new", ["new"]],
    ["chmod +x file", ["file"], "chmod -x file", ["file"]],
    ["ln file /testbed/.git/link", [], "echo 1 >>/testbed/.git/link", ["file"]],
    ["mv sub moved", ["moved/file", "sub/file"], "echo 1 >>moved/file", ["moved/file"]],
    ["echo 1 >>sub/file; touch -d 2020-01-01 sub/file sub . ..", ["sub/file"], "rm -r sub", ["sub/file"]],
  ];
  const folders = `for n in {0..${EDITS.length - 1}}; do
      mkdir -p old/$n/deep/sub; for file in file other sub/file; do echo 0 >old/$n/deep/$file; done
    done; git add -A; git commit -qm folders`;

  test.for([
    ["of the image", undefined],
    ["of a volume that is the repository", "VOLUME /testbed"],
    ["of a volume inside the repository", "VOLUME /testbed/old/0/deep"],
  ])("%s", async ([, volumes], { expect }) => {
    const aged = await imageAfter(folders, volumes);
    // A folder counts as old after a second or two.
    await sleep(2000);
    await using sandbox = await open({ image: aged });
    for (const [index, [first, firstPaths, second, secondPaths]] of EDITS.entries()) {
      const folder = `old/${index}/deep/`;
      const changedBy = async (command) => {
        await sandbox.sh(`cd ${folder}; ${command}`);
        return pathsOf(await sandbox.changes()).map((path) => path.replace(folder, ""));
      };
      expect([await changedBy(first), await changedBy(second)], first).toEqual([firstPaths, secondPaths]);
    }
  });
});

describe("the patch, and a restored repository, hold", () => {
  test.each([
    [
      "new, staged and committed work, after .git and /tmp are gone",
      `echo 1 >new; echo 2 >>text; git commit -qam mine; echo 3 >>staged; git add staged; git gc -q --prune=now
       git init -q inner; echo 4 >inner/file; rm -rf .git /tmp`,
    ],
    ["a reset of the image's own edits", "git reset -q --hard; git clean -fdq; echo fix >>text"],
    [
      "CRLF, no final newline, modes, links, binary and Latin-1 files",
      `printf 'three\\r\\n' | tee -a crlf folder/a.bat; printf c >>unended; chmod +x text; printf '\\0\\xff' >>binary; : >empty
       printf '\\xe8\\n' >>latin; ln -sfn crlf link; printf 'x \\r\\n\\n\\n' >folder/spaces; printf '\\xe9' >'a [b]'`,
    ],
    [
      "odd names, and files that became folders",
      `for name in 'a b' $'c\\nd' '"e' é $'\\xe9' -f ':(top)g' '*' 'h\\i'; do echo 1 >"./$name"; done
       rm -r text folder/deep link unended; mkdir text; echo 2 >text/file; echo 3 >folder/deep; echo 4 >link
       ln -s folder unended`,
    ],
    ["commands that are not repeatable", "date +%N >>text; echo $RANDOM >file-$RANDOM$RANDOM; rm untracked"],
  ])("%s", async (_name, command) => {
    await using original = await open({ image });
    await using fresh = await open({ image });
    await using restored = await open({ image });
    expect(await original.run(`set -e; ${command}`, 120)).toMatchObject({ exit_code: 0 });
    await original.changes();
    const { patch, left_out } = await original.patch();
    const listing = await original.sh(LISTING);
    expect(left_out).toEqual([]);

    const apply = `git apply --whitespace=nowarn - <<'END-OF-PATCH'\n${patch}END-OF-PATCH`;
    expect(await fresh.run(apply, 120)).toMatchObject({ exit_code: 0 });
    expect(await fresh.sh(LISTING)).toBe(listing);

    expect(await restored.restoreFrom(original)).toBeUndefined();
    expect(await restored.changes()).toEqual([]);
    expect(await restored.sh(LISTING)).toBe(listing);
    expect(await restored.patch()).toEqual({ patch, left_out });
  });
});

test("build artefacts past the cap are left out and listed, and the fix stays", async () => {
  const command = `echo fix >>text; seq 5000 >folder/new; truncate -s 3G huge; ln -s $'\\xe9' odd-link; mkdir out
    for n in 1 2 3; do head -c 4000000 /dev/zero >out/$n; done`;
  await using sandbox = await open({ image });
  await sandbox.sh(command);
  const taken = await sandbox.patch();
  expect(taken.left_out).toEqual(["huge", "odd-link", "out/3"]);
  expect(pathsIn(taken.patch)).toEqual(["folder/new", "out/1", "out/2", "text"]);
});

test("the patch can be limited to paths, and is taken after every process has stopped", async () => {
  await using sandbox = await open({ image });
  await sandbox.sh("echo 1 | tee text text2 folder/new; setsid bash -c 'while :; do echo >>crlf; done' &");
  await sandbox.changes();
  const first = await sandbox.patch();
  expect(await sandbox.patch()).toEqual(first);
  const named = await sandbox.patch(["/testbed/text", "./folder/", "../etc", "unended"]);
  expect([pathsIn(named.patch), named.left_out]).toEqual([
    ["folder/new", "text"],
    ["crlf", "text2"],
  ]);
  for (const paths of [["."], ["a/text"], ["*2"], ["testbed/text"], ["text", "b/text2"], ["unended"], ["/tmp"]]) {
    expect(await sandbox.patch(paths), paths.join()).toEqual(first);
  }
});

test("a repository that was deleted whole gives a patch that deletes it", async () => {
  await using sandbox = await open({ image });
  await sandbox.sh("rm -rf /testbed");
  expect(await sandbox.sh("echo still here")).toBe("still here\n");
  expect((await sandbox.patch(["text"])).patch).toMatch(/^deleted file mode/m);
});
