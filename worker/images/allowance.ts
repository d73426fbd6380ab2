import { hubAllowance, type PullAllowance } from "./pull-limit.ts";
import { HUB, type ImageReference } from "./reference.ts";
import { credentials } from "./registry.ts";

const HUB_API = "registry-1.docker.io";
const TIMEOUT_MS = 5000;
const MANIFESTS = [
  "application/vnd.docker.distribution.manifest.v2+json",
  "application/vnd.docker.distribution.manifest.list.v2+json",
  "application/vnd.oci.image.manifest.v1+json",
  "application/vnd.oci.image.index.v1+json",
];

/** The pull limit of an image's registry, for this machine's user, where it is known. */
export async function allowanceFor(image: ImageReference): Promise<PullAllowance | undefined> {
  const stated = await askAllowance(image);
  return stated ?? (image.registry === HUB ? hubAllowance(Boolean(await credentials(HUB))) : undefined);
}

/** Fetching a manifest would count as a pull, so only its headers are asked for. */
async function askAllowance({ registry, path, version }: ImageReference): Promise<PullAllowance | undefined> {
  const scheme = /^(localhost|127(\.\d+){3})(:\d+)?$/.test(registry) ? "http" : "https";
  const url = `${scheme}://${registry === HUB ? HUB_API : registry}/v2/${path}/manifests/${version.slice(1)}`;
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const head = (headers = {}) =>
    fetch(url, { method: "HEAD", headers: { accept: MANIFESTS.join(), ...headers }, signal });
  try {
    const first = await head();
    const challenge = first.status === 401 && first.headers.get("www-authenticate");
    const { headers } = challenge ? await head(await answer(challenge, registry, signal)) : first;
    const [, pulls, seconds] = /^(\d+);w=(\d+)/.exec(headers.get("ratelimit-limit") ?? "") ?? [];
    const left = Number.parseInt(headers.get("ratelimit-remaining") ?? "", 10);
    if (!pulls) return undefined;
    return { pulls: Number(pulls), hours: Number(seconds) / 3600, left: Number.isNaN(left) ? undefined : left };
  } catch {
    // The engine may reach a registry that this process cannot, through its own proxy or certificates.
    return undefined;
  }
}

/** The header that meets a registry's challenge, as the user who ran `docker login` where one did. */
async function answer(challenge: string, registry: string, signal: AbortSignal): Promise<Record<string, string>> {
  const { username, password } = (await credentials(registry)) ?? {};
  const basic = `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}`;
  const login: Record<string, string> = password ? { authorization: basic } : {};
  if (!/^bearer/i.test(challenge)) return login;
  const pairs = [...challenge.matchAll(/(\w+)="([^"]*)"/g)].map(([, name, value]) => [name, value]);
  const { realm, ...query } = Object.fromEntries(pairs);
  const granted = await fetch(`${realm}?${new URLSearchParams(query)}`, { headers: login, signal });
  const { token, access_token } = (await granted.json()) as Record<string, string | undefined>;
  return { authorization: `Bearer ${token ?? access_token}` };
}
