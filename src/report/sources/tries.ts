import { groupBy } from "../../analysis/trials.ts";
import type { Experiment } from "../../formats/experiment.ts";
import { readEntries } from "../../ledger/ledger.ts";
import { settingsInForce } from "../../ledger/tuning-plan.ts";
import { listTrials, readConfigFile, trialPath } from "../../results/folders.ts";
import { ResultStore } from "../../results/result-store.ts";
import { describeSpend } from "../../text/spend.ts";
import type { ReportSource } from "./source.ts";
import { asTrial, type StoredRow, settingsOf } from "./stored-rows.ts";

interface TriesSource extends ReportSource {
  rows: StoredRow[];
}

/**
 * What `try` has run, with a row for each configuration of each arm. Undefined where nothing was tried, and once the
 * experiment is registered, since its plan then decides the rows.
 */
export function triesSource(experiment: Experiment): TriesSource | undefined {
  if (readEntries(experiment).length > 0) return undefined;
  const tried = listTrials(experiment).filter(({ split }) => split === "try");
  if (tried.length === 0) return undefined;

  const store = new ResultStore(experiment);
  store.correctPrices(settingsInForce(experiment, []));
  const rows = [...groupBy(tried, ({ arm, config }) => `${arm}@${config}`)].flatMap(([key, ids]): StoredRow[] => {
    const [first] = ids;
    const configFile = first && readConfigFile(experiment, first);
    if (!first || configFile?.source !== "agent") return [];
    const { arm, config } = first;
    const hasOneConfig = tried.every((id) => id.arm !== arm || id.config === config);
    const row: StoredRow = {
      name: hasOneConfig ? arm : key,
      standing: "tried",
      key,
      lineage: key,
      arm,
      folder: arm,
      configs: [config],
      regraded: [],
      settings: settingsOf({ name: arm, config: configFile.config, on_overflow: null }, config),
      tasks: ids.map(({ task }) => task),
      repeats: 1,
      idsOf: (task, repeat) => [{ ...first, task, repeat }],
      trials: ids.flatMap((id) => store.results.get(trialPath(id)) ?? []).map(asTrial),
    };
    return [row];
  });
  return {
    experiment,
    title: `${experiment} (tried tasks)`,
    question: null,
    notices: [
      `These tasks were picked by hand, so their rates estimate nothing. To draw a sample: swetrial register ${experiment}`,
      `So far: ${describeSpend(store.spend())}.`,
    ],
    rows,
    references: [],
    comparisons: [],
    prices: null,
    provenance: null,
  };
}
