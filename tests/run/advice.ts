import { expect } from "vitest";
import { parse } from "yaml";

/** Does what a command that stopped says: adds the exclusions that it lists, then runs each command that it names. */
export async function followAdvice(x, { stderr }) {
  const listed = /^ {2}exclusions:\n(?: {4}.*\n)+/m.exec(stderr)?.[0];
  if (listed) x.write("experiments/x.yaml", { ...JSON.parse(x.read("experiments/x.yaml")), ...parse(listed) });
  const commands = [...stderr.matchAll(/(?:with: |^ {2})swetrial (.*?)(?: \(worker .*)?$/gm)].map(([, words]) => words);
  expect(commands, stderr).not.toEqual([]);
  let said = "";
  for (const command of new Set(commands)) said = await x.ok(...command.replace('"..."', "Advised").split(" "));
  return said;
}
