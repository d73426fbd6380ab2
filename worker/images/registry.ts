import { execFile } from "node:child_process";
import type { Readable } from "node:stream";
import { promisify } from "node:util";
import type Docker from "dockerode";
import type { Platform } from "../../src/formats/config.ts";
import { messageOf, Pause } from "../../src/formats/errors.ts";
import { followProgress, readDockerConfig } from "../docker/docker.ts";
import { formatReference, HUB, type ImageReference } from "./reference.ts";

/** Docker Hub's name in the user's credentials. */
const HUB_SERVER = "https://index.docker.io/v1/";
const STALL_MS = 300_000;

export async function pull(docker: Docker, reference: ImageReference, platform: Platform): Promise<void> {
  const stalled = new AbortController();
  const timer = setTimeout(() => stalled.abort(), STALL_MS);
  try {
    const authconfig = await credentials(reference.registry);
    const options = { platform, authconfig, abortSignal: stalled.signal };
    const progress = (await docker.pull(formatReference(reference), options)) as Readable;
    await followProgress(progress, () => timer.refresh());
  } catch (error) {
    throw stalled.signal.aborted ? new Error(`no progress for ${STALL_MS / 1000} s`) : error;
  } finally {
    clearTimeout(timer);
  }
}

interface Credentials {
  serveraddress: string;
  username?: string;
  password?: string;
  identitytoken?: string;
}

/** What `docker login` stored for a registry. */
export async function credentials(registry: string): Promise<Credentials | undefined> {
  const serveraddress = registry === HUB ? HUB_SERVER : registry;
  const { auths, credHelpers, credsStore } = readDockerConfig();
  const helper = credHelpers[serveraddress] ?? credsStore;
  if (helper) return askHelper(`docker-credential-${helper}`, serveraddress);
  const stored = auths[serveraddress] ?? auths[`https://${registry}`];
  if (!stored) return undefined;
  const [username, ...password] = String(Buffer.from(stored.auth ?? "", "base64")).split(":");
  return { serveraddress, username, password: password.join(":"), identitytoken: stored.identitytoken };
}

async function askHelper(program: string, serveraddress: string): Promise<Credentials | undefined> {
  const asked = promisify(execFile)(program, ["get"], { timeout: 60_000 });
  asked.child.stdin?.on("error", () => {}).end(serveraddress);
  try {
    const { Username: username, Secret: secret } = JSON.parse((await asked).stdout);
    return { serveraddress, ...(username === "<token>" ? { identitytoken: secret } : { username, password: secret }) };
  } catch (error) {
    if (/credentials not found/.test((error as { stdout?: string }).stdout ?? "")) return undefined;
    const cause = error instanceof SyntaxError ? "its answer is not JSON" : messageOf(error).split("\n")[0];
    throw new Pause(`Docker's credential helper ${program} failed (${cause}). Check that \`docker pull\` works.`);
  }
}
