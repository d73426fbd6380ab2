import type Docker from "dockerode";
import { sum } from "../../src/formats/numbers.ts";

/** SWE-bench Verified's images take about 2.7 GB each alone, and about 200 GB for all 500, as they share layers. */
export const OFFICIAL_BYTES = { first: 2.7e9, further: 0.4e9 };

/** The bytes of each layer of an image, from the lowest, by a key that images which share the layer have in common. */
export type Layers = Map<string, number>;

/** `bytes` is the image's size as the engine lists it. */
export async function layersOf(docker: Docker, id: string, bytes: number): Promise<Layers> {
  const image = docker.getImage(id);
  const [info, history] = await Promise.all([image.inspect(), image.history()]);
  // Only the history has sizes. It runs from the top down, and has empty steps that may or may not be layers.
  const sizes = (history as { Size: number }[]).map(({ Size }) => Size).filter((size) => size > 0);
  if (sizes.length === 0) return new Map([[id, bytes]]);
  // The containerd store keeps the compressed layers too, and counts them only in the list.
  const scale = bytes / sum(sizes);
  let below = "";
  return new Map(
    sizes.reverse().map((size, index) => {
      below += `${info.RootFS.Layers?.[index]}:${size}/`;
      return [below, size * scale];
    }),
  );
}

/** The disk that `images` take together, beyond what `others` take in any case. */
export function diskBytes(images: readonly Layers[], others: readonly Layers[] = []): number {
  const all = new Map(images.flatMap((layers) => [...layers]));
  for (const layers of others) for (const key of layers.keys()) all.delete(key);
  return sum([...all.values()]);
}
