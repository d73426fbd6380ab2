import { once } from "node:events";
import { type ViewOptions, view } from "../api/view.ts";
import { Refusal } from "../formats/errors.ts";
import { onInterrupt } from "./interrupt.ts";

const MAX_PORT = 65_535;

export default async function viewCommand(
  target: string,
  { port, ...options }: Omit<ViewOptions, "port"> & { port?: string },
) {
  if (port !== undefined && !(/^\d+$/.test(port) && Number(port) <= MAX_PORT)) {
    throw new Refusal(`--port takes a whole number up to ${MAX_PORT}, or 0 for any free port.`);
  }
  await using viewer = await view(target, { ...options, port: port === undefined ? undefined : Number(port) });
  using interrupt = onInterrupt();
  console.log(viewer.url);
  console.error("Open that address in a browser on this machine. Ctrl-C stops the viewer, and leaves any run going.");
  await once(interrupt.signal, "abort");
}
