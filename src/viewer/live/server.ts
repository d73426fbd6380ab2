// This folder serves the page for `view`, on loopback, and sends it what changes while a run goes on.

import { once } from "node:events";
import { createServer, type IncomingMessage, type Server } from "node:http";
import { messageOf, Refusal } from "../../formats/errors.ts";
import { MAX_QUERY_LENGTH } from "../data/search.ts";
import { pageMarkup } from "../markup.ts";
import type { Watch } from "./watch.ts";

export const LOOPBACK = "127.0.0.1";
const USUAL_PORT = 7480;
/** With any port, so that it can be reached through `ssh -L`. */
const OWN_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i;

const HEADERS = {
  "Cache-Control": "no-store",
  "Content-Security-Policy": "frame-ancestors 'none'",
  "Cross-Origin-Opener-Policy": "same-origin",
  "Cross-Origin-Resource-Policy": "same-origin",
  "X-Content-Type-Options": "nosniff",
};

type HttpReply = [status: number, type: string, body: string];

/** Serves the page and what it asks for. Without a `port`, it takes the usual one or else any that is free. */
export async function servePage(watch: Watch, port: number | undefined): Promise<Server> {
  const server = createServer(async (request, response) => {
    const [status, type, body] = await answer(watch, request).catch((error) => refusal(500, messageOf(error)));
    response.writeHead(status, { ...HEADERS, "Content-Type": `${type}; charset=utf-8` }).end(body);
  });
  const listen = (at: number) => once(server.listen(at, LOOPBACK), "listening");
  await listen(port ?? USUAL_PORT).catch((error: NodeJS.ErrnoException) => {
    if (port === undefined) return listen(0);
    const cause = error.code === "EADDRINUSE" ? "is in use" : `cannot be used (${error.code})`;
    throw new Refusal(`Port ${port} ${cause}. Choose another with --port, or leave it out.`);
  });
  return server;
}

async function answer(watch: Watch, request: IncomingMessage): Promise<HttpReply> {
  if (!isOwnPage(request)) return refusal(403, "Only this viewer's own page may ask it for anything.");
  if (request.method !== "GET" && request.method !== "HEAD") return refusal(405, "The viewer only reads.");
  const [path, parameters] = (request.url ?? "").split("?");
  const asked = new URLSearchParams(parameters);
  switch (path) {
    case "/":
      return [200, "text/html", pageMarkup({ data: watch.snapshot.data, live: watch.live() })];
    case "/data":
      return json(watch.snapshot.data);
    case "/live":
      return json(watch.live());
    case "/trial": {
      const story = await watch.story(asked.get("path") ?? "");
      return story ? json(story) : refusal(404, "The report has no such trial.");
    }
    case "/search": {
      const [query, from] = [asked.get("query") ?? "", Number(asked.get("from"))];
      const isValid = query !== "" && query.length <= MAX_QUERY_LENGTH && Number.isInteger(from) && from >= 0;
      return isValid
        ? json(await watch.search(query, from))
        : refusal(400, `Search for 1 to ${MAX_QUERY_LENGTH} characters.`);
    }
    default:
      return refusal(404, "There is nothing at this address.");
  }
}

/**
 * Another site can point its own name at this machine, which shows in `Host`, or have a browser ask for it, which shows
 * in `Origin` or `Sec-Fetch-Site`. A link from elsewhere may open the page, since the site that has it reads nothing.
 */
function isOwnPage({ headers, url }: IncomingMessage): boolean {
  const { host = "", origin = `http://${host}`, "sec-fetch-site": site = "none" } = headers;
  const isLink = url === "/" && headers["sec-fetch-dest"] === "document";
  return OWN_HOST.test(host) && origin === `http://${host}` && (site === "none" || site === "same-origin" || isLink);
}

function json(value: unknown): HttpReply {
  return [200, "application/json", JSON.stringify(value)];
}

function refusal(status: number, message: string): HttpReply {
  return [status, "text/plain", message];
}
