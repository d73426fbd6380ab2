import { createCipheriv } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { ByteStore, byteReader, STORE_BYTES } from "../../worker/sandbox/byte-store.ts";
import { imageAfter, open } from "./support.ts";

const image = await imageAfter(`
  mkdir -p /opt/env/{lib/{old,kept,swapped},bin} build; ln -s lib /opt/env/lib64; echo build/ >.gitignore
  for file in /opt/env/lib/{old,kept,swapped}/{a,b} /opt/env/bin/{tool,other} build/object; do echo 1 >$file; done
  git add -A; git commit -qm base`);

/** Everything about each file that an agent could tell, but for the times of what is made when a container starts. */
const STATE = `find /opt /root /tmp /dev/shm /usr/lib/new /testbed -printf '%p %y %m %U:%G %l' \\
    \\( -path /testbed -o -path '/testbed/.git*' -o -path /dev/shm -o -printf ' %T@' \\) \\
    \\( -type f -printf ' %n' -o -true \\) -printf '\\n' -type f -exec md5sum {} + 2>&1 | sort | od -An -c | md5sum`;

async function after(steps, options = { image }) {
  const sandbox = await open(options);
  for (const step of steps) {
    expect(await sandbox.run(`set -e; ${step}`, 120), step).toMatchObject({ exit_code: 0 });
    await sandbox.changes();
  }
  return sandbox;
}

/** A new container that goes on from `earlier`, and has been seen to have the same files. */
async function resumed(earlier) {
  const sandbox = await open({ image }, undefined, earlier);
  expect(await sandbox.restoreFrom(earlier)).toBeUndefined();
  expect(await sandbox.sh(STATE)).toBe(await earlier.sh(STATE));
  return sandbox;
}

const journalBytes = ({ events, snapshots }) => JSON.stringify([events, snapshots]).length;

test.concurrent("a new container gets the agent's files wherever they are, and again after more steps", async () => {
  await using first = await after([
    "date +%N >$(mktemp); mktemp -d; echo $RANDOM >~/.config; echo $RANDOM >/dev/shm/shared; date +%N >>build/object",
    "date +%N >>README.md; git commit -qam $RANDOM; git checkout -qb mine; echo more >>README.md; git stash -q",
    "cd /opt/env; mkdir -p /usr/lib/new; date +%N >/usr/lib/new/lib.so; rm -r lib/old bin/other; chmod 4711 bin/tool",
    "cd /opt/env; rm lib64; mkdir lib64; echo 2 >lib64/a; rm -r lib/swapped; echo file >lib/swapped; chown 7:8 lib/kept/a",
    `cd /tmp; mkfifo pipe; echo 1 >one; ln one two; ln -s nowhere dangling; : >empty; chmod 0 empty; mkdir gone; : >gone/a
     for name in $'\\xe9' $'a\\nb' -r é ' ' $(printf %0200d 0); do mkdir -- "$name"; ln -s -- "$name" "./$name/$name"; done
     touch -d '2001-02-03 04:05:06.123456789' one`,
    "rm -r /tmp/gone; mv /opt/env/lib/kept /opt/env/lib/moved; echo 2 >>/tmp/two",
  ]);
  await using second = await resumed(first);
  expect(await second.sh("git log -1; git stash list")).toBe(await first.sh("git log -1; git stash list"));
  expect(await second.changes()).toEqual([]);
  expect(second.snapshots.at(-1)).toEqual({ files: [], running: false });

  await second.sh("echo 3 >>/tmp/one; rm /opt/env/lib/swapped; mkdir /opt/env/lib/{swapped,old}; git stash pop");
  expect(await second.changes()).toEqual([{ path: "README.md", mode: "100644" }]);
  await using third = await resumed(second);
  expect(await third.patch()).toEqual(await second.patch());
});

test.concurrent("any series of edits is restored", async () => {
  const path = fc.constantFrom("lib", "lib64", "lib/old", "lib/old/a", "lib/kept", "lib/kept/c", "bin/tool", "new");
  const verb = fc.constantFrom(
    "rm -rf $1",
    "mkdir -p $1",
    "date +%N >>$1",
    "mv -T $1 $2",
    "cp -aT $1 $2",
    "ln -fT $1 $2",
    "ln -sfT /opt/env/$1 $2",
    "chmod o+w $1",
  );
  const edit = fc.tuple(verb, path, path).map(([text, one, two]) => `set ${one} ${two}; ${text} || true`);
  const step = fc.array(edit, { minLength: 1, maxLength: 4 }).map((edits) => `cd /opt/env; ${edits.join("; ")}`);
  const property = fc.asyncProperty(fc.array(step, { minLength: 8, maxLength: 12 }), async (steps) => {
    await using first = await after(steps);
    await using _second = await resumed(first);
  });
  await fc.assert(property, { seed: 1, numRuns: Number(process.env.SWETRIAL_TRIALS ?? 60) / 20, endOnFailure: true });
}, 3_600_000);

test.concurrent("an 8 MB file that is edited, copied and moved at each step is stored once", async () => {
  await using first = await after(["head -c 8000000 /dev/urandom >/tmp/big"]);
  const once = journalBytes(first);
  for (const step of ["echo more >>/tmp/big", "sed -i '1i first' /tmp/big", "cp /tmp/big big", "mv big /tmp/copy"]) {
    await first.sh(step);
    await first.changes();
  }
  expect(journalBytes(first) - once).toBeLessThan(200_000);
  expect(Math.max(...first.events.map(({ data }) => data.length))).toBeLessThan(1_500_000);
  await using _second = await resumed(first);
});

test.concurrent("a resume is refused while a file is past the cap or a process is running, and not afterwards", async () => {
  await using first = await after(["truncate -s 40M /tmp/huge; echo fix >>README.md"]);
  const problem = async () => {
    await using second = await open({ image });
    const said = await second.restoreFrom(first);
    expect((await second.patch()).patch).toContain("+fix");
    return said;
  };
  expect(await problem()).toBe('"/tmp/huge" did not fit in the 32 MB of files that a journal holds.');
  await first.sh("rm /tmp/huge; sleep 999 & echo $! >/tmp/pid");
  await first.changes();
  expect(await problem()).toMatch(/process .* still running/);
  await first.sh("kill -9 $(</tmp/pid); while [ -e /proc/$(</tmp/pid) ]; do sleep 0.01; done");
  await first.changes();
  expect(await problem()).toBeUndefined();
});

test.concurrent("a folder that is moved whole, with no change to its files, is never resumed without them", async () => {
  const withVolume = { image: await imageAfter("mkdir -p /data/old; echo 1 >/data/old/file", "VOLUME /data") };
  // Where the volume's files count as new, they are saved like any others.
  await using first = await after(["mv /data/old /data/new"], withVolume);
  await using second = await open(withVolume);
  expect((await second.restoreFrom(first)) ?? (await second.sh("cat /data/new/file"))).toMatch(/^1\n$|neither in/);
});

test("the store gives back any bytes, keeps its numbers in a new worker, and holds no more than its cap", async () => {
  const noise = (seed, length) =>
    createCipheriv("aes-128-ctr", Buffer.alloc(16, seed), Buffer.alloc(16)).update(Buffer.alloc(length));
  const events = [];
  const reopened = () => new ByteStore(events, async (event) => void events.push(event));
  const part = fc
    .tuple(fc.nat(3), fc.nat(100_000))
    .map(([seed, length]) => (seed ? noise(seed, length) : Buffer.alloc(length)));
  const property = fc.asyncProperty(fc.array(part, { maxLength: 4 }), async (parts) => {
    const [store, bytes] = [reopened(), Buffer.concat(parts)];
    const chunks = await store.add(bytes);
    await store.flush();
    expect(Buffer.concat(byteReader(events)(chunks)).equals(bytes)).toBe(true);
    expect(await reopened().add(bytes)).toEqual(chunks);
  });
  await fc.assert(property, { seed: 1, numRuns: 20 });
  const store = reopened();
  expect(await store.add(noise(9, STORE_BYTES))).toBeNull();
  expect(await store.add(noise(9, 1000))).toHaveLength(1);
});
