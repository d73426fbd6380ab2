import { register } from "../api/register.ts";
import type { Plan } from "../formats/plan.ts";
import { powerStatement } from "./power.ts";
import { printRecord } from "./print-record.ts";

export default async function (name: string): Promise<void> {
  const registered = await register(name);
  const { plan, alreadyRegistered, edited } = registered;
  const { formal, tuning, seed } = plan.sample;
  printRecord(registered, [
    `${alreadyRegistered ? "Already registered" : "Registered"} ${name}: ${formal.length} formal and ` +
      `${tuning.length} tuning tasks of the ${plan.dataset.tasks} in ${plan.dataset.source}, with seed ${seed}.`,
    ...sharedPrices(plan),
    "",
    ...powerStatement(plan),
  ]);
  if (edited)
    console.error(
      `\nYour edits need no registering: tuning follows the file, and \`swetrial freeze ${name}\` records it.`,
    );
  if (!alreadyRegistered) console.error(`\nNext, prove the tasks: swetrial controls ${name}`);
}

/** An arm that names another model inherits the prices, which is easily overlooked. */
function sharedPrices({ arms }: Plan): string[] {
  const priced = arms.map(({ config }) => config.model).filter(({ prices }) => prices);
  const models = new Set(priced.map(({ name }) => name));
  const tables = new Set(priced.map(({ prices }) => JSON.stringify(prices)));
  return tables.size < models.size
    ? ["Different models have the same prices here. Check each arm's model.prices."]
    : [];
}
