import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { outPath, run } from "../rig/shell.ts";

const PYTHONS = ["python3", "python3.13", "python3.12"];

/** The `bin` folder of a virtualenv that shares nothing with ours. It is made on first use. */
export async function virtualenv(name: string, packages: string[], leastMinorVersion = 10): Promise<string> {
  const folder = outPath(name);
  const stamp = join(folder, packages.join());
  if (!existsSync(stamp)) {
    const python = await findPython(leastMinorVersion, packages);
    console.error(`Installing ${packages.join(", ")}`);
    await run(python, ["-m", "venv", "--clear", folder]);
    await run(join(folder, "bin/pip"), ["install", "--quiet", ...packages]);
    writeFileSync(stamp, "");
  }
  return join(folder, "bin");
}

async function findPython(minor: number, packages: string[]): Promise<string> {
  const isSuitable = `import sys, ensurepip; assert sys.version_info >= (3, ${minor}); print("yes")`;
  for (const name of PYTHONS) if (await run(name, ["-c", isSuitable]).catch(() => "")) return name;
  throw new Error(`${packages[0]} needs Python 3.${minor} or later with its venv module, and PATH has none.`);
}
