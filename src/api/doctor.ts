import { readExperiment } from "../experiment/experiment-file.ts";
import { type PlanSettings, resolveSettings } from "../experiment/resolve.ts";
import type { TrialConfig } from "../formats/config.ts";
import { messageOf } from "../formats/errors.ts";
import type { Experiment } from "../formats/experiment.ts";
import { hashValue } from "../formats/hash.ts";
import { draftPlan } from "../ledger/draft.ts";
import { importedNames } from "../ledger/imported-arms.ts";
import { readEntries } from "../ledger/ledger.ts";
import type { Finding } from "./doctor-model.ts";
import { foreseeImages } from "./images.ts";
import { enclosingProject, locate, type ProjectOptions } from "./project.ts";

export interface DoctorCheck {
  /** A run can go ahead after a `warn`, and not after a `fail`. */
  state: "ok" | "warn" | "fail" | "skip";
  subject: string;
  /** What was found or, for a failure, its cause and its fix. */
  finding: string;
}

export interface DoctorOptions extends ProjectOptions {
  signal?: AbortSignal;
  /** Gets each check as it ends. */
  onCheck?(check: DoctorCheck): void;
}

/** Says what it found, or nothing where the check does not apply. It fails by throwing. */
type Examine = () => Promise<string | Finding | undefined>;

/** Checks this machine and, for an experiment, its images, agents and models. It makes one small paid call with each model. */
export async function doctor(name?: string, options: DoctorOptions = {}): Promise<DoctorCheck[]> {
  const { signal = new AbortController().signal } = options;
  const experiment = name === undefined ? undefined : locate(name, options);
  const settings = experiment && settingsOf(experiment);
  const checks: DoctorCheck[] = [];
  function report(state: DoctorCheck["state"], subject: string, finding: string): void {
    const done = { state, subject, finding };
    checks.push(done);
    options.onCheck?.(done);
  }
  async function check(subject: string, examine: Examine, label = ""): Promise<boolean> {
    signal.throwIfAborted();
    try {
      const found = await examine();
      if (found === undefined) return true;
      const { summary, warnings } = typeof found === "string" ? { summary: found, warnings: [] } : found;
      const said = warnings.length > 0 ? [`${summary.replace(/\.$/, "")}.`, ...warnings].join(" ") : summary;
      report(warnings.length > 0 ? "warn" : "ok", subject, label + said);
      return true;
    } catch (error) {
      signal.throwIfAborted();
      report("fail", subject, label + messageOf(error));
      return false;
    }
  }

  const machine = await import("./doctor-machine.ts");
  const hasDocker = await check("Docker", machine.checkDocker);
  if (hasDocker) await check("Processor", () => machine.checkProcessor(settings?.platform));
  await check("Disk", () => machine.checkDisk(experiment?.root ?? options.root ?? enclosingProject()));
  await check("Redis", machine.checkRedis);
  await check("Harness", machine.checkHarness);
  if (!experiment || !settings) {
    report("skip", "Model", "Give an experiment's name to check its key and model.");
    return checks;
  }
  if (hasDocker) {
    await check("Images", () => checkImages(experiment));
    for (const arm of settings.arms) await check("Agent", () => checkOutsideAgent(arm.config, signal), `${arm.name}: `);
  }
  const { checkPrices, ModelChecks } = await import("./doctor-model.ts");
  const models = new ModelChecks(signal);
  for (const arm of settings.arms) await check("Model", () => models.check(arm.config), `${arm.name}: `);
  const pricesChecked = new Set<string>();
  for (const { model } of settings.arms.map((arm) => arm.config)) {
    const key = hashValue([model.provider, model.name, model.prices]);
    if (!pricesChecked.has(key)) await check("Prices", () => checkPrices(model));
    pricesChecked.add(key);
  }
  return checks;
}

function settingsOf(experiment: Experiment): PlanSettings {
  const ledger = readEntries(experiment);
  return resolveSettings(readExperiment(experiment, ledger), importedNames(ledger));
}

async function checkImages(experiment: Experiment): Promise<Finding> {
  try {
    return await foreseeImages(await draftPlan(experiment, readEntries(experiment)), { onThisMachine: true });
  } catch (error) {
    return { summary: "They could not be checked", warnings: [messageOf(error)] };
  }
}

/** Installs the agent, and runs it in the demo's bare image up to its first request, which is not sent. */
async function checkOutsideAgent(config: TrialConfig, signal: AbortSignal): Promise<string | undefined> {
  if (!config.agent) return undefined;
  const { checkAgent } = await import("../../worker/agents/outside/check.ts");
  const { connectDocker } = await import("../../worker/docker/docker.ts");
  const { ensureDemoImage } = await import("../demo/image.ts");
  return checkAgent({ docker: connectDocker(), image: await ensureDemoImage(), signal }, config.agent, config);
}
