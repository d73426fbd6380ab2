import { buildSync } from "esbuild";
import { packagePath } from "../src/formats/installation.ts";

/** One of the built-in strategies as a user's file would be: a single module, with all that it imports. */
export function bundledStrategy(name: string): string {
  const contents = name === "none" ? "export default {}" : `export { ${name} as default } from "./${name}.ts"`;
  const stdin = { contents, resolveDir: packagePath("worker/agents/builtin/strategies") };
  return buildSync({ stdin, bundle: true, format: "esm", minify: true, write: false }).outputFiles[0]?.text ?? "";
}
