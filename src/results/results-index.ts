import { join } from "node:path";
import { readChain } from "../formats/chain.ts";
import type { Experiment } from "../formats/experiment.ts";
import { IndexEntry } from "../formats/index-entry.ts";

export function indexFile(experiment: Experiment): string {
  return join(experiment.resultsFolder, "index.jsonl");
}

export function readIndex(experiment: Experiment): IndexEntry[] {
  return readChain(indexFile(experiment), IndexEntry);
}
