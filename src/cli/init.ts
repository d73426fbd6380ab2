import { init } from "../api/init.ts";

export default function (name: string): void {
  console.log(`Wrote ${init(name)}. Edit it, and then: swetrial register ${name}`);
}
