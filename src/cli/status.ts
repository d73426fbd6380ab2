import { type ArmProgress, status } from "../api/status.ts";
import type { WorkerInfo } from "../queue/workers.ts";
import { dollars } from "../text/figures.ts";
import { describeSpend } from "../text/spend.ts";
import { plain, plainLine } from "../text/terminal-text.ts";

export default async function (name: string, { redis }: { redis?: string }): Promise<void> {
  const { registered, frozen, progress, spend, budget, workers } = await status(name, { redis });
  const stage = frozen ? "frozen" : "not frozen";
  const lines = [
    `${name}: ${registered ? stage : "not registered"}`,
    ...progress.map(progressLine),
    `Spend: ${describeSpend(spend)}${budget === null ? "" : `, of a budget of ${dollars(budget)}`}`,
    ...(redis || workers.length > 0 ? [`Workers: ${workers.length}`, ...workers.flatMap(workerLines)] : []),
  ];
  console.log(plain(lines.join("\n")));
}

function progressLine({ split, arm, total, done, begun, faults, stoppedAt }: ArmProgress): string {
  const stopped = faults[0] ? `, ${faults.length} stopped by a fault: ${plainLine(faults[0])}` : "";
  const early = stoppedAt === undefined ? "" : `, stopped at look ${stoppedAt}`;
  return `${split} ${arm}: ${done}/${total} done${begun > 0 ? `, ${begun} begun` : ""}${stopped}${early}`;
}

function workerLines({ id, platform, code, concurrency, doing, notices }: WorkerInfo): string[] {
  return [
    `  ${id} (${platform}, code ${code}, ${concurrency} at a time)${doing.length === 0 ? ": idle" : ""}`,
    ...[...notices, ...doing].map((line) => `    ${plainLine(line)}`),
  ];
}
