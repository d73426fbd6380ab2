import { register } from "../api/register.ts";
import { powerStatement } from "./expectations.ts";
import { printRecord } from "./output.ts";

export default async function (name: string): Promise<void> {
  const registered = await register(name);
  const { plan, alreadyRegistered, edited, images } = registered;
  const { formal, tuning, seed } = plan.sample;
  printRecord(registered, [
    `${alreadyRegistered ? "Already registered" : "Registered"} ${name}: ${formal.length} formal and ` +
      `${tuning.length} tuning tasks of the ${plan.dataset.tasks} in ${plan.dataset.source}, with seed ${seed}.`,
    "",
    ...powerStatement(plan),
    ...(images.images > 1 ? ["", images.summary, ...images.warnings] : []),
  ]);
  if (edited)
    console.error(
      `\nYour edits need no registering: tuning follows the file, and \`swetrial freeze ${name}\` records it.`,
    );
  if (!alreadyRegistered) console.error(`\nNext, prove the tasks: swetrial controls ${name}`);
}
