import { type InitOptions, init } from "../api/init.ts";

export default async function (name: string, { model }: Pick<InitOptions, "model">): Promise<void> {
  const file = await init(name, { model, onNote: console.error });
  console.log(`Wrote ${file}. Edit it, and then: swetrial register ${name}`);
}
