import { program } from "commander";
import { type ChaosOptions, chaos } from "../../rig/chaos.ts";

program
  .name("npm run bench:chaos --")
  .option("--seed <n>", "decides when each fault strikes", Number, 1)
  .option("--tasks <n>", "tasks, each in three arms", Number, 70)
  .option("--faults <n>", "faults, of eight kinds in turn", Number, 64)
  .parse();

const figures = await chaos(program.opts<ChaosOptions>());
console.log(JSON.stringify({ model: "scripted", ...figures }, null, 2));
process.exitCode = figures.problems.length === 0 ? 0 : 1;
