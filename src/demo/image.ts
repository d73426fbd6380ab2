import { cp, mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir, userInfo } from "node:os";
import { join, relative } from "node:path";
import type Docker from "dockerode";
import { lock } from "proper-lockfile";
import { connectDocker, followProgress } from "../../worker/docker/docker.ts";
import { hashValue } from "../formats/hash.ts";
import { packagePath } from "../formats/installation.ts";
import { copyHostSystem, HOST_LIBRARIES, HOST_PROGRAMS } from "./host-system.ts";

const TESTBED = packagePath("src/demo/testbed");

// A Linux host lends its own programs, so that nothing is downloaded.
const FROM_HOST = process.platform === "linux";
const SYSTEM = FROM_HOST
  ? "FROM scratch\nCOPY system /"
  : "FROM debian:bookworm-slim\nRUN apt-get update && apt-get install -y --no-install-recommends git patch procps";

const DOCKERFILE = `${SYSTEM}
COPY testbed /testbed
WORKDIR /testbed
RUN chmod 1777 /tmp && chmod -R u=rwX,go=rX . && chmod 755 bin/* \\
 && echo 'export SHELLKIT_HOME=/testbed PATH=/testbed/bin:$PATH' > /root/.bashrc \\
 && git config --global user.name Demo && git config --global user.email demo@example.com \\
 && git init -q --template= && git add -A && git commit -qm "Release 1.0"
CMD ["/bin/bash"]
`;

/** Builds the demo's image unless the engine has it, and gives its name. */
export async function ensureDemoImage(): Promise<string> {
  const docker = await connectDocker();
  const name = `swetrial-demo:${await contentHash()}`;
  if (await exists(docker, name)) return name;
  // A second build would move the name to another image while trials use the first.
  const release = await lock(join(tmpdir(), `swetrial-demo-${userInfo().uid}`), {
    realpath: false,
    stale: 60_000,
    retries: { retries: 3000, factor: 1, minTimeout: 200 },
  });
  try {
    if (!(await exists(docker, name))) await build(docker, name);
  } finally {
    await release();
  }
  return name;
}

async function exists(docker: Docker, name: string): Promise<boolean> {
  return (await docker.listImages({ filters: { reference: [name] } })).length > 0;
}

async function contentHash(): Promise<string> {
  const files: Record<string, string> = {};
  for (const entry of await readdir(TESTBED, { recursive: true, withFileTypes: true })) {
    const path = join(entry.parentPath, entry.name);
    if (entry.isFile()) files[relative(TESTBED, path)] = await readFile(path, "utf8");
  }
  return hashValue([DOCKERFILE, HOST_PROGRAMS, HOST_LIBRARIES, files]).slice(0, 12);
}

async function build(docker: Docker, name: string): Promise<void> {
  const context = await mkdtemp(join(tmpdir(), "swetrial-image-"));
  try {
    await writeFile(join(context, "Dockerfile"), DOCKERFILE);
    await cp(TESTBED, join(context, "testbed"), { recursive: true });
    if (FROM_HOST) copyHostSystem(join(context, "system"));
    const options = { t: name, forcerm: true, networkmode: FROM_HOST ? "none" : "default" };
    const progress = await docker.buildImage({ context, src: await readdir(context) }, options);
    await followProgress(progress).catch((error) => {
      throw new Error(`The demo's image could not be built: ${error.message}`);
    });
  } finally {
    await rm(context, { recursive: true, force: true });
  }
}
