import type { Images } from "./images.ts";
import { diskBytes, OFFICIAL_BYTES } from "./layers.ts";
import { hubAllowance, type PullAllowance, waysAround } from "./pull-limit.ts";
import { HUB, type ImageReference, sourcesOf } from "./reference.ts";

export interface PlannedImage {
  name: string;
  pin: string | undefined;
}

interface Engine {
  images: Images;
  allowanceFor(image: ImageReference): Promise<PullAllowance | undefined>;
}

/** What a plan's images will take of a registry's allowance and of the disk. */
export interface ImageForecast {
  images: number;
  pulls: number;
  /** An estimate of the disk that the pulled images will add. */
  bytes: number;
  /** In words. */
  summary: string;
  /** What will hold the run up, and the way around it. */
  warnings: string[];
}

/**
 * Pulls nothing. With `engine`, it counts only the images that are absent, measures those that are there, and asks
 * their registry for its limit. Without, it goes by their names alone.
 */
export async function forecastImages(
  planned: readonly PlannedImage[],
  { mirror, engine }: { mirror?: string; engine?: Engine },
): Promise<ImageForecast> {
  const [absent, presentIds]: [ImageReference[], string[]] = [[], []];
  for (const { name, pin } of planned) {
    const found = await engine?.images.find(name, pin);
    if (found) presentIds.push(found.Id);
    else absent.push(sourcesOf(pin?.includes("@") ? pin : name, mirror)[0]);
  }
  const [images, pulls] = [planned.length, absent.length];
  const has = `The plan has ${images} image${images === 1 ? "" : "s"}`;
  if (pulls === 0)
    return { images, pulls, bytes: 0, summary: `${has}, all here: 0 pulls, and no more disk.`, warnings: [] };

  const { bytes, basis } = await estimateBytes(pulls, presentIds, engine);
  const room = await (await engine?.images.disk())?.room();
  const needs = `${engine ? "" : "up to "}${pulls} pull${pulls === 1 ? "" : "s"} and about ${size(bytes)} of disk`;
  const within = room === undefined ? "" : ` There is room for ${size(Math.max(0, room))}.`;
  const warnings: string[] = [];
  for (const [registry, source] of new Map(absent.map((source) => [source.registry, source]))) {
    const byName = registry === HUB ? hubAllowance(false) : undefined;
    const allowance = engine ? await engine.allowanceFor(source) : byName;
    warnings.push(...limitWarning(registry, absent.filter((one) => one.registry === registry).length, allowance));
  }
  if (room !== undefined && bytes > room) {
    warnings.push(
      "If they do not all fit, images are removed as their trials end, and each later pass pulls them again. " +
        "To pull each once, free some disk, or raise SWETRIAL_DISK_BUDGET_GB where it sets the room.",
    );
  }
  return { images, pulls, bytes, summary: `${has}, and needs ${needs}, ${basis}.${within}`, warnings };
}

async function estimateBytes(pulls: number, presentIds: string[], engine: Engine | undefined) {
  const ids = [...new Set(presentIds)];
  if (!engine || ids.length === 0) {
    const bytes = OFFICIAL_BYTES.first + (pulls - 1) * OFFICIAL_BYTES.further;
    return { bytes, basis: "if they are like the official images and share layers as those do" };
  }
  const byId = await (await engine.images.disk()).layersById();
  const present = ids.map((id) => byId.get(id) ?? new Map());
  const meanSize = present.reduce((sum, layers) => sum + diskBytes([layers]), 0) / present.length;
  if (present.length === 1) return { bytes: pulls * meanSize, basis: "or less if they share layers with the one here" };
  const eachAdds = (diskBytes(present) - meanSize) / (present.length - 1);
  return { bytes: pulls * eachAdds, basis: `going by the ${present.length} that are here` };
}

function limitWarning(registry: string, pulls: number, allowance: PullAllowance | undefined): string[] {
  if (!allowance || pulls <= (allowance.left ?? allowance.pulls)) return [];
  const left = allowance.left === undefined ? "" : `, of which ${allowance.left} are left`;
  const limit = `${allowance.pulls} in ${Number(allowance.hours.toPrecision(2))} hours${left}`;
  return [
    `${pulls} pulls pass the pull limit of ${registry} (${limit}), so the run will wait. ${waysAround(registry)}`,
  ];
}

function size(bytes: number): string {
  return bytes >= 1e9 ? `${(bytes / 1e9).toFixed(bytes >= 1e10 ? 0 : 1)} GB` : `${Math.ceil(bytes / 1e6)} MB`;
}
