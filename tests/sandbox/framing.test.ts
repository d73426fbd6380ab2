import fc from "fast-check";
import { expect, test } from "vitest";
import { demultiplex, HeadAndTail, readReply } from "../../worker/docker/framing.ts";

const SEEDED = { seed: 1, numRuns: 500 };
const cuts = fc.array(fc.nat(400));
const bytes = fc.uint8Array({ maxLength: 40 }).map((array) => Buffer.from(array));

function cut(whole, places) {
  const ends = [...places.toSorted((a, b) => a - b), whole.length + 400];
  return ends.map((end, index) => whole.subarray(ends[index - 1] ?? 0, end));
}

function frame([kind, payload]) {
  return Buffer.concat([Buffer.from([kind, 0, 0, 0, 0, 0, 0, payload.length]), payload]);
}

function split(chunks) {
  const [stdout, stderr] = [[], []];
  const sink = demultiplex(stdout.push.bind(stdout), stderr.push.bind(stderr));
  for (const chunk of chunks) sink(chunk);
  return [Buffer.concat(stdout), Buffer.concat(stderr)];
}

test("frames give the same two streams wherever they are cut", () => {
  const property = fc.property(fc.array(fc.tuple(fc.constantFrom(1, 2), bytes)), cuts, (frames, places) => {
    const sent = (wanted) => Buffer.concat(frames.filter(([kind]) => kind === wanted).map(([, payload]) => payload));
    expect(split(cut(Buffer.concat(frames.map(frame)), places))).toEqual([sent(1), sent(2)]);
  });
  fc.assert(property, SEEDED);
});

test("100,000 frames in one chunk are read", () => {
  const chunk = Buffer.concat(Array(100_000).fill(frame([1, Buffer.from("x")])));
  expect(split([chunk])[0]).toHaveLength(100_000);
});

test("a reply is found wherever it is cut, even among pieces of its marker", () => {
  const noise = fc.string({ unit: fc.constantFrom("<", "<mar", "<marker", "137", "\n", "é") });
  const property = fc.property(noise, noise, noise, fc.nat(255), cuts, (before, body, after, status, places) => {
    const whole = Buffer.from(`${before}<marker>${body}<marker>${String(status).padStart(3, "0")}${after}`);
    const received = [];
    const read = readReply("<marker>", (piece) => received.push(piece));
    const found = cut(whole, places).reduce((status, chunk) => status ?? read(chunk), undefined);
    expect([String(Buffer.concat(received)), found]).toEqual([body, status]);
  });
  fc.assert(property, SEEDED);
});

test("head and tail are exact wherever the stream is cut", () => {
  const property = fc.property(
    fc.string({ size: "medium" }),
    fc.integer({ min: 1, max: 20 }),
    cuts,
    (text, half, places) => {
      const kept = new HeadAndTail(half);
      for (const chunk of cut(Buffer.from(text), places)) kept.add(chunk);
      const omitted = text.length - 2 * half;
      const expected = omitted > 0 ? `${text.slice(0, half)}\n[${omitted} bytes left out]\n${text.slice(-half)}` : text;
      expect(kept.text()).toBe(expected);
    },
  );
  fc.assert(property, SEEDED);
});
