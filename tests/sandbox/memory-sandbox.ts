import { ContainerDied } from "../../worker/docker/first-process.ts";

/**
 * A sandbox in memory, with the commands `print KIND LENGTH`, `write PATH TEXT`, `random PATH`, `fail` and `die`.
 * It notes each command in `log`. `filler(kind, length)` gives what `print` prints.
 */
export function memorySandbox(log, filler) {
  let files = new Map();
  const changed = [];
  const sandbox = {
    ended: false,
    async run(command) {
      await answer();
      log.push(command);
      const [name, first, second] = command.split(" ");
      if (name === "die") sandbox.ended = true;
      await answer();
      if (name === "write" || name === "random") {
        files.set(first, second ?? String(Math.random()));
        changed.push(first);
      }
      const output = name === "print" ? filler(first, Number(second)) : `ran ${command}\n`;
      return { output, exit_code: name === "fail" ? 2 : 0, timed_out: false, ms: 0 };
    },
    async save(store) {
      await answer();
      const snapshot = { files: await store.add(Buffer.from(JSON.stringify([...files]))), running: false };
      await store.flush();
      return { changes: changed.splice(0).map((path) => ({ path, mode: "100644" })), snapshot };
    },
    async restore(snapshots, read) {
      await answer();
      files = new Map(JSON.parse(Buffer.concat(read(snapshots.at(-1).files))));
    },
    async patch(paths) {
      await answer();
      const chosen = [...files].filter(([path]) => paths?.includes(path) ?? true).sort();
      return { patch: chosen.map((file) => file.join("=")).join("\n"), left_out: [] };
    },
    async [Symbol.asyncDispose]() {
      sandbox.ended = true;
    },
  };
  async function answer() {
    await new Promise(setImmediate);
    if (sandbox.ended) throw new ContainerDied("The container ended.");
  }
  return sandbox;
}
