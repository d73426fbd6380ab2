import { Agent, type Dispatcher, EnvHttpProxyAgent, request } from "undici";
import { messageOf, Pause } from "../../src/formats/errors.ts";
import { LONGEST_CALL_MS } from "./endpoint.ts";
import { brokenConnection, HttpFailure, LONGEST_ERROR } from "./failure.ts";

// undici is slow to load, so endpoint.ts imports this file only for a first request.

const STALL_SECONDS = 300;
/** A stream repeats its envelope for each token. */
const LARGEST_BODY_BYTES = 256 * 1024 * 1024;
const LOOPBACK = /^(localhost|.+\.localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1\])$/;

const direct = new Agent({ maxResponseSize: LARGEST_BODY_BYTES });
/** By the proxies' addresses, which a program that uses the API may change between runs. */
const proxied = new Map<string, Dispatcher>();

/**
 * The SDKs' `fetch` for the server at `origin`. Node's own gives up after five minutes, which a reasoning model can
 * exceed, and reads no proxy variables. This one follows no redirect, so the key goes to one address only.
 */
export function fetchFor(origin: string) {
  const options = { dispatcher: dispatcherFor(origin), ...timeouts() };
  return async (
    url: string | URL | Request,
    { method, signal, body, ...init }: RequestInit = {},
  ): Promise<Response> => {
    const headers = Object.fromEntries(new Headers(init.headers));
    try {
      const answer = await request(String(url), { ...options, method, signal, headers, body: body as string });
      if (answer.statusCode !== 200) {
        throw new HttpFailure({ status: answer.statusCode, body: await errorIn(answer.body), headers: answer.headers });
      }
      return new Response(answer.body);
    } catch (error) {
      throw error instanceof HttpFailure ? error : brokenConnection(error as Error);
    }
  };
}

/** Stops reading at the longest error that is kept. */
async function errorIn(body: AsyncIterable<Buffer>): Promise<string> {
  let bytes = Buffer.alloc(0);
  for await (const chunk of body) {
    bytes = Buffer.concat([bytes, chunk]);
    if (bytes.length >= LONGEST_ERROR) break;
  }
  return String(bytes);
}

function dispatcherFor(origin: string): Dispatcher {
  if (LOOPBACK.test(new URL(origin).hostname)) return direct;
  const [httpProxy, httpsProxy] = ["http_proxy", "https_proxy"].map(proxyIn);
  const key = `${httpProxy} ${httpsProxy}`;
  try {
    // Many proxies allow a tunnel only to port 443, so plain HTTP is forwarded instead.
    const options = { httpProxy, httpsProxy, maxResponseSize: LARGEST_BODY_BYTES, proxyTunnel: false };
    const dispatcher = proxied.get(key) ?? new EnvHttpProxyAgent(options);
    proxied.set(key, dispatcher);
    return dispatcher;
  } catch (error) {
    throw new Pause(`HTTPS_PROXY or HTTP_PROXY is not an address like http://proxy:3128 (${messageOf(error)}).`);
  }
}

/** As for curl, an address with no scheme is plain HTTP. */
function proxyIn(variable: string): string {
  const address = (process.env[variable] || process.env[variable.toUpperCase()] || "").trim();
  return address === "" || address.includes("://") ? address : `http://${address}`;
}

/** A server may queue a request for long before it answers. Once it has begun, a long silence is a stall. */
function timeouts() {
  const set = process.env.SWETRIAL_STALL_SECONDS?.trim();
  const ms = Math.ceil(Number(set || STALL_SECONDS) * 1000);
  if (!(ms > 0 && ms <= LONGEST_CALL_MS)) throw new Pause("SWETRIAL_STALL_SECONDS must be above 0 and at most 3600.");
  return { bodyTimeout: ms, headersTimeout: Math.min(LONGEST_CALL_MS, 12 * ms) };
}
