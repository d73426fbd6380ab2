import { forecastImages, type ImageForecast, type PlannedImage } from "../../worker/images/forecast.ts";
import { imageSettings } from "../../worker/images/settings.ts";
import { tasksOf } from "../formats/plan.ts";
import type { Draft } from "../ledger/draft.ts";
import { taskById } from "../results/planned-trials.ts";

/**
 * How many pulls and how much disk a plan's images need. With `onThisMachine` it asks the engine what it has,
 * and the registry for its limit. It uses up no pull.
 */
export async function foreseeImages({ plan, tasks }: Draft, { onThisMachine = false } = {}): Promise<ImageForecast> {
  const ids = [...tasksOf(plan, "formal"), ...tasksOf(plan, "tuning")];
  const names = new Set(ids.map((id) => taskById(tasks, id).image));
  const planned = [...names].map((name): PlannedImage => ({ name, pin: plan.pins.images[name] }));
  const settings = imageSettings();
  if (!onThisMachine) return forecastImages(planned, settings);
  const { connectDocker } = await import("../../worker/docker/docker.ts");
  const { Images } = await import("../../worker/images/images.ts");
  const { allowanceFor } = await import("../../worker/images/allowance.ts");
  return forecastImages(planned, {
    ...settings,
    engine: { images: new Images(connectDocker(), settings), allowanceFor },
  });
}
