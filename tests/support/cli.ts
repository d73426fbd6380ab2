import { spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect } from "vitest";
import { Experiment } from "../../src/formats/experiment.ts";
import { packagePath } from "../../src/formats/installation.ts";

/** A user's folder, in which the built `swetrial` runs. Use it with `using`. */
export function userFolder(files = {}, env = {}) {
  const path = mkdtempSync(join(tmpdir(), "swetrial-test-"));
  // Nothing of the caller's may send a test to a real model, hub or fleet.
  const inherited = Object.entries(process.env).filter(([key]) => !/_API_KEY$|_BASE_URL$|^HF_|_REDIS_URL$/.test(key));
  const folder = {
    path,
    main: packagePath("dist/src/cli/main.js"),
    env: {
      ...Object.fromEntries(inherited),
      HF_ENDPOINT: "http://127.0.0.1:9",
      SWETRIAL_REGISTRY_MIRROR: "127.0.0.1:9",
      ...env,
    },
    /** Anything but text and bytes is written as JSON, which is YAML too. */
    write(file, content) {
      mkdirSync(dirname(join(path, file)), { recursive: true });
      const raw = typeof content === "string" || content instanceof Uint8Array;
      writeFileSync(join(path, file), raw ? content : JSON.stringify(content, null, 2));
    },
    read: (file) => readFileSync(join(path, file), "utf8"),
    /** `stdout` and `stderr` grow while the command runs. */
    start(...args) {
      const child = spawn(process.execPath, [folder.main, ...args], { cwd: folder.cwd ?? path, env: folder.env });
      const running = { child, stdout: "", stderr: "" };
      for (const name of ["stdout", "stderr"])
        child[name].setEncoding("utf8").on("data", (text) => (running[name] += text));
      running.ended = new Promise((resolve) =>
        child.on("close", (code) => resolve({ code, stdout: running.stdout, stderr: running.stderr })),
      );
      return running;
    },
    run: (...args) => folder.start(...args).ended,
    /** Runs a command that must succeed, and gives its standard output. */
    async ok(...args) {
      const { code, stdout, stderr } = await folder.run(...args);
      expect(code, `swetrial ${args.join(" ")}\n${stderr}`).toBe(0);
      return stdout;
    },
    [Symbol.dispose]: () => rmSync(path, { recursive: true, force: true }),
  };
  for (const [file, content] of Object.entries(files)) folder.write(file, content);
  return folder;
}

/** An experiment of the current folder. */
export function named(name) {
  return new Experiment(".", name);
}
