import pLimit from "p-limit";
import { type Answer, type ModelRequest, type ScriptedReply, startModelServer } from "../src/demo/model-server.ts";
import { sha256 } from "../src/formats/hash.ts";
import { eventsOf, sinceRestart } from "../src/formats/journal.ts";
import { costOf, NO_SPEND, spendAfter, sumSpend } from "../src/formats/spend.ts";
import { keysOf } from "../src/queue/redis.ts";
import { connectDocker } from "../worker/docker/docker.ts";
import { type Play, scriptedTasks } from "./chaos-script.ts";
import { Fleet } from "./fleet.ts";
import { fleetRedis } from "./redis.ts";
import { frozenExperiment, type Trial } from "./swetrial.ts";
import { until } from "./until.ts";

export interface ChaosOptions {
  seed: number;
  /** Each runs in every arm. */
  tasks: number;
  faults: number;
  /** In place of the built-in agent under three strategies. */
  arms?: Record<string, object>;
  play?: Play;
}

const PRICES = { input: 4, cached_input: 0.4, cache_write: 5, output: 20 };
const TIGHT = { limit: 8000, threshold: 4000 };
const SETTINGS = {
  model: { name: "scripted", prices: PRICES, max_output_tokens: 2048 },
  limits: { budget: 10_000 },
  arms: {
    full: { context: { strategy: "none" } },
    handoff: { context: { strategy: "handoff", ...TIGHT } },
    structured: { context: { strategy: "structured", ...TIGHT } },
  },
};

/** Runs one experiment undisturbed and again through seeded faults. `problems` is empty where no harm was done. */
export async function chaos(options: ChaosOptions) {
  const calm = await runOnFleet(options, []);
  const draw = (name: string) => Number.parseInt(sha256(`${options.seed}:${name}`).slice(0, 8), 16) / 2 ** 32;
  const moments = Array.from({ length: options.faults }, (_, index) => ({
    index,
    atRequest: 1 + draw(`at ${index}`) * 0.9 * calm.requests,
    chance: draw(`how ${index}`),
  }));
  const storm = await runOnFleet(
    options,
    moments.toSorted((a, b) => a.atRequest - b.atRequest),
  );

  const endings = (trials: Trial[]) =>
    new Map(
      trials.map((trial) => [
        `${trial.arm} ${trial.task}`,
        [trial.exit_reason, trial.outcome, trial.read("patch.diff")].join(),
      ]),
    );
  const found = endings(storm.trials);
  const differing = [...endings(calm.trials)].filter(([trial, ending]) => found.get(trial) !== ending);
  const journals = storm.trials.map((trial) => trial.events());
  const { confirmed, possibly_billed } = sumSpend(journals.map((events) => events.reduce(spendAfter, NO_SPEND)));
  const injected = Object.values(storm.faults).reduce((sum, count) => sum + count, 0);
  const restarts = eventsOf(journals.flat(), "restart").length;
  const checks = {
    "a trial has no result, or more than one":
      storm.trials.length === Object.keys(options.arms ?? SETTINGS.arms).length * options.tasks,
    "not every fault was injected": injected === options.faults,
    "the server billed less than we confirmed": storm.billed >= confirmed - 1e-9,
    "the server billed more than we allowed for": storm.billed <= confirmed + possibly_billed + 1e-9,
    "a call was journalled twice": eventsOf(journals.flatMap(sinceRestart), "call").length === calm.requests,
    // Only a container that dies before an action's files are saved can cost the built-in agent its run.
    "a trial restarted that could have resumed": "arms" in options || restarts <= (storm.faults.container_killed ?? 0),
    "containers were left": storm.containers === 0,
    "processes were left": storm.processes === 0,
  };
  return {
    problems: [
      ...differing.map(([trial]) => `${trial} ended differently`),
      ...[...calm.crashes, ...storm.crashes].map((said) => `a worker crashed: ${said}`),
      ...Object.entries(checks).flatMap(([problem, holds]) => (holds ? [] : problem)),
    ],
    trials: storm.trials.length,
    resolved: storm.trials.filter((trial) => trial.resolved).length,
    resumed: storm.trials.filter((trial) => trial.resumes).length,
    restarts,
    faults: storm.faults,
    unfinished_runs: storm.unfinished,
    dollars: { undisturbed: calm.billed, confirmed, billed: storm.billed, at_most: confirmed + possibly_billed },
    seconds: { undisturbed: calm.seconds, disturbed: storm.seconds },
    folder: storm.folder,
  };
}

interface Moment {
  index: number;
  atRequest: number;
  chance: number;
}

async function runOnFleet(options: ChaosOptions, moments: Moment[]) {
  const { tasks, play } = await scriptedTasks(options.tasks, options.play);
  const docker = connectDocker();
  const keys = new Set<string>();
  const containers = async () =>
    (await docker.listContainers({ all: true })).filter(({ Labels }) => keys.has(Labels["swetrial.trial"] ?? ""));
  const struck = new Set<string | undefined>();

  // Each gives false where there was nothing to strike; it is then tried again at the next request.
  const onMachines: Record<string, (chance: number) => boolean | Promise<boolean>> = {
    worker_killed: (chance) => fleet.killWorker(Math.floor(chance * 2)),
    worker_frozen: (chance) => fleet.freezeWorker(Math.floor(chance * 100) % 2, 2000 + chance * 14_000),
    controller_killed: () => fleet.controller?.kill("SIGKILL") ?? false,
    redis_restarted: () => inTurn(redis.restart).then(() => true),
    async container_killed(chance) {
      // Two deaths at one command would rightly be scored as the agent's doing.
      const running = (await containers()).filter(
        (each) => each.State === "running" && !struck.has(each.Labels["swetrial.trial"]),
      );
      const target = running[Math.floor(chance * running.length)];
      if (!target) return false;
      struck.add(target.Labels["swetrial.trial"]);
      return docker
        .getContainer(target.Id)
        .kill()
        .then(
          () => true,
          () => false,
        );
    },
  };
  const onRequests: Record<string, (reply: ScriptedReply) => Answer> = {
    http_429: () => ({ status: 429, headers: { "retry-after": "1" } }),
    http_500: () => ({ status: 500 }),
    connection_dropped: (reply) => ({ ...reply, drop: true }),
  };
  const kinds = [...Object.keys(onMachines), ...Object.keys(onRequests)];
  const faults = Object.fromEntries(kinds.map((kind) => [kind, 0]));
  const striking: Promise<unknown>[] = [];
  const inTurn = pLimit(1);

  /** The engine may hold other experiments' containers too. */
  async function noteOpenTrials() {
    const journals = await redis.client.keys(keysOf("*").journal("*")).catch(() => []);
    for (const journal of journals) keys.add(journal.split(":journal:")[1] ?? "");
  }

  function answer(request: ModelRequest): Answer {
    striking.push(noteOpenTrials());
    const reply = play(request);
    const moment = (moments[0]?.atRequest ?? Infinity) <= server.totals.requests ? moments.shift() : undefined;
    if (!moment) return { ...reply, delay_ms: 50 };
    const kind = kinds[moment.index % kinds.length] ?? "";
    const settle = (hit: boolean) => {
      if (hit) faults[kind] = (faults[kind] ?? 0) + 1;
      else moments.unshift(moment);
    };
    striking.push(Promise.resolve(onMachines[kind]?.(moment.chance) ?? true).then(settle));
    return onRequests[kind]?.(reply) ?? { ...reply, delay_ms: 50 };
  }

  await using redis = await fleetRedis();
  await using server = await startModelServer(answer);
  const experiment = await frozenExperiment(tasks, server.url, { ...SETTINGS, arms: options.arms ?? SETTINGS.arms });
  const fleet: Fleet = new Fleet(experiment.cwd, { ...experiment.env, SWETRIAL_REDIS_URL: redis.url }, 2);
  const started = performance.now();
  let seconds: number;
  try {
    await fleet.run();
    seconds = (performance.now() - started) / 1000;
  } finally {
    await Promise.all(striking);
    await fleet.stop();
  }
  await experiment.swetrial("verify bench");
  // Docker removes a dead worker's containers in its own time.
  await until(async () => (await containers()).length + fleet.survivors().length === 0, 10_000).catch(() => {});
  return {
    trials: experiment.trials(),
    requests: server.totals.requests,
    billed: costOf(server.totals.usage, PRICES),
    faults,
    unfinished: fleet.unfinished,
    crashes: fleet.crashes,
    containers: (await containers()).length,
    processes: fleet.survivors().length,
    seconds,
    folder: experiment.cwd,
  };
}
