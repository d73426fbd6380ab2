import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { promisify } from "node:util";
import type { AgentConfig, Packages } from "../../../../src/formats/agent.ts";
import type { Platform } from "../../../../src/formats/config.ts";
import { Pause } from "../../../../src/formats/errors.ts";
import { packagePath } from "../../../../src/formats/installation.ts";
import { ensureHarness } from "../../../grader/harness.ts";
import type { ArchiveItem } from "./archive.ts";
import { canLend, librariesFor, starter } from "./lend.ts";
import { cpuOf, npmInstall, pipInstall } from "./packages.ts";
import type { Bundle } from "./volume.ts";

// This folder installs an outside agent. Here is what is installed, and where its container sees it. packages.ts gets
// packages from npm and PyPI, lend.ts adds the worker's own libraries, and volume.ts puts it all in Docker volumes.
//
// The Python binary is named `py`, so that a model's `pkill -f python` does not end its own agent.

export const NODE = "/swetrial/js/node";
export const FORWARDER = "/swetrial/js/forwarder.js";
export const NPM_FOLDER = "/swetrial/npm/node_modules";
export const PYTHON = "/swetrial/py/python";
export const AGENT_FOLDER = "/swetrial/agent";

/** Downloaded where the worker's own Node cannot be lent. */
const NODE_VERSION = "20.20.2";

/** Node, and the forwarder that runs on it. */
export function nodeBundle(platform: Platform): Bundle {
  const path = "/swetrial/js";
  const compiled = (name: string) => readFileSync(packagePath("dist/worker/agents/outside/tunnel", name), "utf8");
  const forwarder = [
    ...["forwarder.js", "multiplex.js"].map((name) => ({ name, content: compiled(name) })),
    { name: "package.json", content: '{ "type": "module" }' },
  ];
  // A Linux distribution's build keeps parts of itself in files that `ldd` does not list.
  const { node_shared, node_shared_libuv } = process.config.variables as Record<string, unknown>;
  const lent = canLend(platform) && !node_shared && !node_shared_libuv;
  return {
    path,
    identity: [lent ? process.versions.node : NODE_VERSION, canLend(platform), forwarder],
    async make(scratch, signal) {
      const name = `node-linux-${cpuOf(platform)}`;
      const download = () => npmInstall({ [name]: NODE_VERSION }, platform, scratch, signal);
      const binary = lent ? process.execPath : join(await download(), name, "bin/node");
      const files = [{ name: "bin/node", from: binary }, ...forwarder];
      if (!canLend(platform)) return [...files, { name: "node", content: `#!/bin/bash\nexec ${path}/bin/node "$@"\n` }];
      return [
        ...files,
        ...librariesFor([process.execPath]),
        { name: "node", content: starter(path, `${path}/bin/node`) },
      ];
    },
  };
}

export function npmBundle(packages: Packages, platform: Platform): Bundle {
  return {
    path: "/swetrial/npm",
    identity: packages,
    make: async (scratch, signal) => [
      { name: "node_modules", from: await npmInstall(packages, platform, scratch, signal) },
    ],
  };
}

/** The Python that runs the harness, with `packages` in place of the harness's own. */
export function pythonBundle(packages: Packages, platform: Platform): Bundle {
  const path = "/swetrial/py";
  return {
    path,
    identity: packages,
    async make(scratch, signal) {
      if (!canLend(platform)) {
        throw new Pause(
          `A Python agent is installed by a worker that runs on ${platform} itself. Invocation one there, or in a container: see docs/fleet.md.`,
        );
      }
      const python = await ensureHarness();
      await pipInstall(packages, python, scratch, signal);
      return [
        ...(await interpreterOf(python, path)),
        { name: "packages", from: scratch },
        { name: "python", content: starter(path, `${path}/bin/py -E -s -X utf8`) },
      ];
    },
  };
}

const WHERE_PYTHON_IS = `import json, os, sys
print(json.dumps([os.path.realpath(sys.executable), os.path.dirname(os.__file__), sys.platlibdir]))`;

async function interpreterOf(python: string, path: string): Promise<ArchiveItem[]> {
  const { stdout } = await promisify(execFile)(python, ["-I", "-c", WHERE_PYTHON_IS]);
  const [binary, standard, lib] = JSON.parse(stdout) as [string, string, string];
  const compiled = join(standard, "lib-dynload");
  const extensions = readdirSync(compiled).flatMap((file) => (file.endsWith(".so") ? join(compiled, file) : []));
  const name = `${lib}/${basename(standard)}`;
  const without = /^[^/]+\/[^/]+\/(site-packages|test|idlelib|config-.*)$|sitecustomize|\.opt-\d\.pyc$/;
  const setUp = `import site, sys\nsys.executable = "${PYTHON}"\nsite.addsitedir("${path}/packages")\n`;
  return [
    { name: "bin/py", from: binary },
    { name, from: standard, without },
    { name: `${name}/sitecustomize.py`, content: setUp },
    ...librariesFor([binary, ...extensions]),
  ];
}

/** The agent's own files, from the plan. Git does not keep modes on every system, so all are executable. */
export function filesBundle(files: NonNullable<AgentConfig["files"]>): Bundle {
  const items = () =>
    Object.entries(files).map(([name, file]) => ({
      name,
      content: "text" in file ? file.text : Buffer.from(file.base64, "base64"),
    }));
  return { path: AGENT_FOLDER, identity: files, make: async () => items() };
}
