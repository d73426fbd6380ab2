import { verify } from "../api/verify.ts";
import { Refusal } from "../formats/errors.ts";
import { latest } from "../formats/ledger-entry.ts";
import { TrialId } from "../formats/trial-id.ts";
import { amendments } from "../ledger/history.ts";
import { plain } from "../text/terminal-text.ts";

const SHOWN = 20;

export default async function (name: string): Promise<void> {
  const { ledger, results, problems, notes } = await verify(name);
  if (problems.length > 0) {
    const shown = problems.slice(0, SHOWN).map((problem) => problem.replace(/\.?$/, "."));
    const more = problems.length > SHOWN ? [`And ${problems.length - SHOWN} more.`] : [];
    const fix = `${name} does not verify. Restore these files from version control or a backup.`;
    throw new Refusal([...shown, ...more, fix].join("\n"));
  }
  const { plan, hash } = latest(ledger);
  const changes = amendments(ledger);
  const postHoc = changes.filter((amendment) => amendment.class === "post_hoc").length;
  const splits = [...results.values()].map(({ split }) => split);
  const shown = TrialId.shape.split.options.filter((split) => split !== "try" || splits.includes(split));
  const counts = shown.map((split) => `${splits.filter((one) => one === split).length} ${split}`);
  const lines = [
    `${name} verifies.`,
    `  Ledger: an unbroken chain. Entries: ${ledger.length}; amendments: ${changes.length}, post hoc: ${postHoc}.`,
    `  Sample: as its seed (${plan.sample.seed}) or its lists give it, and no task has changed its split.`,
    ...(plan.looks
      ? [
          `  Looks: ${ledger.filter(({ look }) => look).length} taken; each is what its tasks give, and no trial ran past one.`,
        ]
      : []),
    `  Trials: ${counts.join(", ")}; each agrees with its plan, journal, patch and verdict.`,
    ...notes.map((note) => `  Note: ${note}`),
    `Ledger head: ${hash}`,
  ];
  console.log(plain(lines.join("\n")));
  console.error("Compare this head with the one that was published: only that shows a history rewritten whole.");
}
