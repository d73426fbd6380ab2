import { posix } from "node:path";
import type { FileChange } from "../../src/formats/actions.ts";
import type { FirstProcess } from "../docker/first-process.ts";
import { quote } from "../docker/quote.ts";
import { nameBytes } from "./disk.ts";
import { type Difference, type Edit, GitObjects, pathText } from "./git-objects.ts";
import { byLikelihood, writePatch } from "./patch.ts";

/** Ignored in every repository, and not worth listing as left out. */
const CACHES = [
  ...["__pycache__/", "*.py[co]", "*.egg-info/", ".coverage"],
  ...[".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/", ".tox/", ".nox/"],
];
const IS_CACHE = new RegExp(`(^|/)(${CACHES.join("|").replaceAll(".", "\\.").replaceAll("*", "[^/]*")})((?<=/)|$)`);
const MOST_LEFT_OUT = 1000;

/** Gives these ignored files as the image has them, if it does. */
export type ReadOriginals = (paths: readonly Buffer[]) => Promise<Edit[]>;

/** The repository's files, against how they were when the container started. */
export class Repository {
  readonly #objects: GitObjects;
  readonly #start: string;
  /** Where /testbed really is, with a slash at the end. */
  readonly #root: string;
  #reported: string;

  /** This also gives the shell the environment for commands, which is read meanwhile. */
  static async open(shell: FirstProcess): Promise<Repository> {
    const printed = String(await shell.call(["open_repository", ...CACHES]));
    const [start = "", root = "", ...environment] = printed.split("\n");
    shell.send(`environment=${quote(["unset BASH_ENV; exec 4<&-", ...environment].join("\n"))}`);
    return new Repository(new GitObjects(shell), start, `${root}/`);
  }

  private constructor(objects: GitObjects, start: string, root: string) {
    this.#objects = objects;
    this.#start = start;
    this.#root = root;
    this.#reported = start;
  }

  /** Whether a change at this path of the container can be a change to the repository. */
  isAffectedBy(path: string): boolean {
    return this.#root.startsWith(posix.join(path, "/")) || this.#relative(path) !== undefined;
  }

  /** What differs from the last call, or from the start. */
  async changes(): Promise<FileChange[]> {
    const tree = await this.#objects.currentTree();
    const { listed } = await this.#objects.differences(this.#reported, tree);
    this.#reported = tree;
    return byLikelihood(listed).map(({ path, after }) => ({ path, mode: after?.mode ?? null }));
  }

  async restore(changes: readonly FileChange[]): Promise<void> {
    const tree = await this.#objects.currentTree();
    const { listed } = await this.#objects.differences(this.#start, tree);
    const rerun = new Map(listed.map(({ path, after }) => [path, after]));
    const latest = new Map(changes.map((change) => [change.path, change]));
    const edits = [...latest.values()].flatMap(({ path, mode, content }): Edit[] => {
      if (mode === null) return [{ path }];
      if (typeof content === "string") return [{ path, file: { mode, bytes: Buffer.from(content, "base64") } }];
      // The journal has no bytes for it, so it stays as the rerun commands left it.
      return rerun.has(path) ? [{ path, file: rerun.get(path) }] : [];
    });
    this.#reported = await this.#objects.edit(this.#start, edits);
    await this.#objects.checkOut(tree, this.#reported);
  }

  /** `written` are the container's files that have been written since the start, among which are the ignored ones. */
  async patch(paths: readonly string[], written: readonly string[], readOriginals: ReadOriginals) {
    let [start, now] = [this.#start, await this.#objects.currentTree()];
    let { listed, unlisted } = await this.#objects.differences(start, now);
    const deleted = (await this.#objects.deletedIgnored()).filter((path) => !IS_CACHE.test(String(path)));
    const ignored = [...(await this.#ignoredAmong(written)), ...deleted];
    // Naming the whole repository, or a folder with ordinary changes, does not name the ignored files in it.
    const otherwiseIdle = paths.filter((path) => !listed.some((file) => isUnder([path], file.path)));
    const named = ignored.filter((file) => isUnder(otherwiseIdle, pathText(file)) && !isUnder(otherwiseIdle, ""));
    if (named.length > 0) {
      const originals = await readOriginals(named);
      start = await this.#objects.edit(start, originals);
      const gone = new Set(deleted.map(pathText));
      const remaining = originals.filter(({ path }) => !gone.has(path));
      now = await this.#objects.treeWith(await this.#objects.edit(now, remaining), named);
      ({ listed, unlisted } = await this.#objects.differences(start, now));
    }
    const { patch, files } = await writePatch(this.#objects, start, await this.#submitted(listed, paths));
    const taken = new Set(files.map(({ path }) => path));
    const changed = new Set([...listed.map(({ path }) => path), ...ignored.map(pathText)]);
    const leftOut = [...changed].filter((path) => !taken.has(path)).sort();
    const more = unlisted + Math.max(0, leftOut.length - MOST_LEFT_OUT);
    return { patch, left_out: [...leftOut.slice(0, MOST_LEFT_OUT), ...(more > 0 ? [`and ${more} more`] : [])] };
  }

  /** For `ReadOriginals`, in a container where nothing has run. */
  async readIgnored(paths: readonly Buffer[]): Promise<Edit[]> {
    const { listed } = await this.#objects.differences(this.#start, await this.#objects.treeWith(this.#start, paths));
    const contents = await this.#objects.read(listed.flatMap(({ after }) => after ?? []));
    return listed.flatMap(({ path, after }) => {
      const bytes = after && contents.get(after.blob);
      return bytes ? { path, file: { mode: after.mode, bytes } } : [];
    });
  }

  async #submitted(changed: readonly Difference[], paths: readonly string[]): Promise<readonly Difference[]> {
    const named = changed.filter((file) => isUnder(paths, file.path));
    const idle = paths.filter((path) => !named.some((file) => isUnder([path], file.path)));
    const mistyped = named.length === 0 || (idle.length > 0 && !(await this.#objects.allExist(idle)));
    return mistyped ? changed : named;
  }

  async #ignoredAmong(written: readonly string[]): Promise<Buffer[]> {
    const paths = written.flatMap((path) => this.#relative(path) ?? []).filter((path) => !IS_CACHE.test(path));
    return paths.length > 0 ? this.#objects.ignoredAmong(paths.map(nameBytes)) : [];
  }

  /** Undefined outside the repository, and in git's own folders. */
  #relative(path: string): string | undefined {
    return path.startsWith(this.#root) && !/\/\.git(\/|$)/.test(path) ? path.slice(this.#root.length) : undefined;
  }
}

/** `paths` are files or folders, absolute or relative to the repository. */
function isUnder(paths: readonly string[], file: string): boolean {
  return paths.some((path) => `/testbed/${file}/`.startsWith(posix.join(posix.resolve("/testbed", path), "/")));
}
