import { once } from "node:events";
import { Writable } from "node:stream";
import { buffer, text } from "node:stream/consumers";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { withoutLitter } from "../../worker/agents/outside/litter.ts";
import { RelayServer } from "../../worker/agents/outside/relay/server.ts";
import { Multiplexer } from "../../worker/agents/outside/tunnel/multiplex.ts";

const writingTo = (take) =>
  new Writable({
    write(bytes, _, done) {
      take(bytes);
      done();
    },
  });

test("the tunnel keeps connections apart, however its bytes are cut", async () => {
  const payloads = fc.array(fc.uint8Array({ maxLength: 300 }), { minLength: 1, maxLength: 5 });
  const arrives = fc.asyncProperty(payloads, fc.integer({ min: 1, max: 40 }), async (sent, size) => {
    const received = [];
    const worker = new Multiplexer(
      writingTo(() => {}),
      (connection) => received.push(buffer(connection)),
    );
    const inPieces = (bytes) => {
      for (let at = 0; at < bytes.length; at += size) worker.receive(bytes.subarray(at, at + size));
    };
    const forwarder = new Multiplexer(writingTo(inPieces));
    const connections = sent.map(() => forwarder.connect());
    for (const [index, connection] of connections.entries()) connection.write(sent[index]);
    for (const [index, connection] of connections.entries()) connection.end(sent[index]);
    expect(await Promise.all(received)).toEqual(sent.map((bytes) => Buffer.concat([bytes, bytes])));
  });
  await fc.assert(arrives, { seed: 1 });
});

test("no bytes from the container break the worker's end of the tunnel", () => {
  const survives = fc.property(fc.uint8Array({ max: 3, maxLength: 2000, size: "max" }), (noise) => {
    const worker = new Multiplexer(
      writingTo(() => {}),
      (connection) => connection.end("Hello."),
    );
    worker.receive(Buffer.from(noise.map((byte, at) => (at % 9 === 0 || at % 9 === 4 || at % 9 === 8 ? byte : 0))));
    worker.receive(Buffer.from(noise));
    expect(worker.unread).toBeLessThanOrEqual(2 * noise.length);
    worker.closeAll();
  });
  fc.assert(survives, { seed: 1 });
});

test("the tunnel closes a connection past the 512th", () => {
  let accepted = 0;
  const worker = new Multiplexer(
    writingTo((bytes) => queueMicrotask(() => forwarder.receive(bytes))),
    () => accepted++,
  );
  const forwarder = new Multiplexer(writingTo((bytes) => worker.receive(bytes)));
  const connections = Array.from({ length: 513 }, () => forwarder.connect());
  expect(accepted).toBe(512);
  return once(connections[512].resume(), "end");
});

/** Serves the relay on loopback, and gives a function that posts to it. */
async function relayWith(forward) {
  const { http } = new RelayServer({ model: { name: "m", api: "chat" }, forward, onRefusal() {} });
  await once(http.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void http.close().closeAllConnections());
  const url = `http://127.0.0.1:${http.address().port}/v1/chat/completions`;
  return { http, post: (body, signal) => fetch(url, { method: "POST", body: JSON.stringify(body), signal }) };
}

test("a request is refused while the open ones hold 48 MB", async () => {
  const answers = [];
  const { post } = await relayWith(() => ({ answer: new Promise((resolve) => answers.push(resolve)) }));
  const large = { padding: "x".repeat(15_900_000) };
  const open = [1, 2, 3].map(() => post(large));
  await vi.waitUntil(() => answers.length === 3, 60_000);
  expect((await post({ padding: "x".repeat(400_000) })).status).toBe(413);
  for (const answer of answers) answer({ status: 200, body: "{}" });
  expect((await Promise.all(open)).map(({ status }) => status)).toEqual([200, 200, 200]);
});

const ASKED = { messages: [{ role: "user", content: "Hello." }], stream: true, metadata: { attempt: 1 } };

test.for([
  ["other metadata and another cap", { ...ASKED, metadata: { attempt: 2 }, max_tokens: 9 }, "data: 1\n\n"],
  ["keys in another order", { stream: true, messages: [{ content: "Hello.", role: "user" }] }, "data: 1\n\n"],
  ["no stream", { ...ASKED, stream: false }, '{"call":1}'],
  ["another question", { ...ASKED, messages: [{ role: "user", content: "Bye." }] }, "data: 2\n\n"],
])("after a hang-up, a request with %s is paid for only if it asks something new", async ([, retry, expected]) => {
  const hangUp = new AbortController();
  let calls = 0;
  const { http, post } = await relayWith(() => {
    const call = ++calls;
    hangUp.abort();
    return { answer: hungUp.then(() => ({ status: 200, body: `data: ${call}\n\n`, whole: { call } })) };
  });
  const hungUp = once(http, "request").then(([, response]) => once(response, "close"));
  await Promise.all([post(ASKED, hangUp.signal).catch(() => {}), hungUp]);
  expect(await (await post(retry)).text()).toBe(expected);
});

test.for([
  [true, "data: {}\n\n", ": waiting\n\ndata: {}\n\n"],
  [false, "{}", " {}"],
])("a call that is held is kept alive with what readers skip (streamed: %s)", async ([stream, body, expected]) => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => void vi.useRealTimers());
  const { post } = await relayWith(() => ({
    answer: new Promise((resolve) =>
      setTimeout(() => {
        vi.advanceTimersByTime(20_000);
        resolve({ status: 200, body });
      }),
    ),
  }));
  const response = await post({ stream });
  expect(await text(response.body)).toBe(expected);
});

test.for([
  ["/patch.txt", "patch.txt", true],
  ["/patch.txt", "docs/patch.txt", false],
  ["*.log", "a/b/run.log", true],
  ["*.log", "run.log.py", false],
  ["scratch/", "a/scratch/x.py", true],
  ["scratch/", "scratch", false],
  ["notes/*.md", "notes/my plan.md", true],
  ["notes/*.md", "a/notes/plan.md", false],
  ["a*a*a", "aa", false],
  ["/", "a.py", false],
])("the pattern %s takes the new file %s for litter: %s", ([pattern, path, isLitter]) => {
  const added = `diff --git a/${path} b/${path}\nnew file mode 100644\n@@ -0,0 +1 @@\n+diff --git a/x b/x\n`;
  const changed = `diff --git a/${path} b/${path}\nindex 1..2 100644\n@@ -1 +1 @@\n-a\n+b\n`;
  expect(withoutLitter(added + changed, [pattern]).patch).toBe(isLitter ? changed : added + changed);
});
