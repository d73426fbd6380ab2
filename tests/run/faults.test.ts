import { once } from "node:events";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { expect, test } from "vitest";
import { connectDocker } from "../../worker/docker/docker.ts";
import { experiment, RUN } from "../support/experiment.ts";
import { followAdvice } from "./advice.ts";

test("a request that is always refused leaves its trial missing, for the next run to take up", async () => {
  let broken = true;
  await using x = await experiment({ meddle: () => (broken ? { status: 400 } : undefined) });
  const failed = await x.run(...RUN);
  expect(failed).toMatchObject({ code: 1, stderr: expect.stringContaining("1 of 1 trials are missing") });
  expect(x.results()).toEqual([]);

  broken = false;
  await x.ok(...RUN);
  expect(x.results()).toMatchObject([{ resolved: true }]);
});

test.concurrent("a missing image gets three attempts, no model call and no score", async () => {
  await using x = await experiment();
  x.write(
    "tasks.json",
    x.rows.map((row) => ({ ...row, image: "127.0.0.1:9/absent:1" })),
  );
  await x.ok("amend", "x", "--reason", "Use an image that does not exist");
  expect(await x.run(...RUN)).toMatchObject({ code: 1, stderr: expect.stringContaining("absent") });
  expect(x.events("fault")).toHaveLength(3);
  expect(x.server.totals.requests).toBe(0);
  expect(x.results()).toEqual([]);
});

test.concurrent("a spent quota pauses the run at once, and nothing is scored", async () => {
  const body = { error: { type: "insufficient_quota", code: "credit_balance_exhausted", message: "No credit." } };
  let answer = { status: 429, body };
  await using x = await experiment({ tasks: 2, commands: [], meddle: () => answer });
  const paused = await x.run(...RUN, "--concurrency", "1");
  expect(paused).toMatchObject({ code: 1, stderr: expect.stringMatching(/Paused.*No credit/s) });
  expect(x.server.totals.requests).toBe(1);
  expect(x.results()).toEqual([]);

  answer = undefined;
  expect(await followAdvice(x, paused)).toContain("Done: 2 tuning trials");
});

test("a lost Docker engine pauses the run and uses up no attempt", async () => {
  const links = new Set();
  const proxy = createServer({ allowHalfOpen: true }, (client) => {
    const engine = connect({ path: connectDocker().modem.socketPath, allowHalfOpen: true });
    for (const socket of [client, engine]) links.add(socket.on("error", () => {}));
    client.pipe(engine).pipe(client);
  });
  await using x = await experiment({
    meddle(_request, reply) {
      if (reply.text !== "scripted_step_2" || !proxy.listening) return;
      proxy.close();
      for (const socket of links) socket.destroy();
    },
  });
  await once(proxy.listen(join(x.path, "docker.sock")), "listening");
  const engine = x.env.DOCKER_HOST;
  x.env.DOCKER_HOST = `unix://${join(x.path, "docker.sock")}`;
  expect(await x.run(...RUN)).toMatchObject({ code: 1, stderr: expect.stringMatching(/Paused.*Docker/) });
  expect(x.results()).toEqual([]);
  expect(await x.run(...RUN)).toMatchObject({ code: 1, stderr: expect.stringContaining("Docker") });

  x.env.DOCKER_HOST = engine;
  await x.ok(...RUN);
  expect(x.results()).toMatchObject([{ resolved: true, exit_reason: "submitted" }]);
  expect(x.server.totals.calls).toBe(3);
});
