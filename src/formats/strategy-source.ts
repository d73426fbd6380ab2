import { createRequire } from "node:module";

const require = createRequire(import.meta.url);

type Compiled = { code: string } | { line: number; problem: string };

/** Turns a strategy's TypeScript or JavaScript into a CommonJS module with the same lines. Nothing of it is run. */
export function compileStrategy(source: string): Compiled {
  // Most commands never meet a strategy's file, and need not load the compiler.
  const { transform }: typeof import("sucrase") = require("sucrase");
  try {
    const { code } = transform(source, { transforms: ["typescript", "imports"], disableESTransforms: true });
    const written = source.split("\n");
    const importing = code.split("\n").findIndex((line, at) => countRequires(line) > countRequires(written[at] ?? ""));
    return importing < 0 ? { code } : { line: importing + 1, problem: ONLY_TYPES };
  } catch (error) {
    const { loc, message } = error as Error & { loc?: { line: number } };
    return { line: loc?.line ?? 1, problem: message.replace(/ \(\d+:\d+\)$/, "") };
  }
}

export const ONLY_TYPES = "A strategy is one file, and can import only types. Bundle what else it needs into it";

/** The compiler drops an import of types, and turns any other into a call of `require`. */
function countRequires(line: string): number {
  return line.split("require(").length;
}
