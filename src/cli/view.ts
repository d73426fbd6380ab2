import { once } from "node:events";
import { type ViewOptions, view } from "../api/view.ts";
import { onInterrupt } from "./interrupt.ts";

export default async function (target: string, options: ViewOptions): Promise<void> {
  await using viewer = await view(target, options);
  using interrupt = onInterrupt();
  console.log(viewer.url);
  console.error("Open that address in a browser on this machine. Ctrl-C stops the viewer, and leaves any run going.");
  await once(interrupt.signal, "abort");
}
