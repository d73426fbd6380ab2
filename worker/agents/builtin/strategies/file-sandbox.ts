import { createContext, Script } from "node:vm";
import variant from "@jitl/quickjs-wasmfile-release-sync";
import {
  DefaultIntrinsics,
  newQuickJSWASMModuleFromVariant,
  newVariant,
  type QuickJSContext,
  type QuickJSHandle,
  type QuickJSSyncVariant,
} from "quickjs-emscripten-core";

const PAGE_BYTES = 65_536;
const FIRST_MEGABYTES = 16;
const MOST_MEGABYTES = 256;
const STACK_BYTES = 256_000;
/** Processor time, so that a busy machine does not make a script look hung. */
const SECONDS = 2;
/** QuickJS is not interrupted inside its own built-in functions. Node stops it there, but cannot say on which line. */
const LAST_RESORT_MS = 25_000;
export const TOO_SLOW = `it was still running after ${SECONDS} seconds`;

/** Node has this global, but TypeScript declares it for browsers only. */
declare const WebAssembly: { Memory: new (pages: { initial: number; maximum: number }) => WasmMemory };
type WasmMemory = { readonly buffer: ArrayBuffer };

const watchdog = { script: new Script("work()"), context: createContext() };

/** The script threw or ran out of time or memory. `frames` is its stack trace, where it has one. */
export class ScriptFailure extends Error {
  readonly frames: string;

  /** It hung, or was stopped from outside, which may have left the engine in any state. */
  readonly isFatal: boolean;

  constructor(message: string, frames: string | undefined) {
    super(message);
    this.frames = frames ?? "";
    this.isFatal = message === TOO_SLOW || frames === undefined;
  }
}

/**
 * Untrusted JavaScript in QuickJS, compiled to WebAssembly. It has the language's own objects but for Date, and can
 * reach nothing of this process but `answer`. Text goes in and text comes out.
 */
export class ScriptSandbox {
  readonly #memory: WasmMemory;
  readonly #vm: QuickJSContext;
  readonly #entry: QuickJSHandle;
  /** The memory once the script has loaded. Every call starts from it, so no call can affect a later one. */
  readonly #loaded: Uint8Array;
  #answer: (question: string) => string = () => "{}";
  #started = process.cpuUsage();

  /** Runs `scripts` in order, by file name. The last must give a function of `answer` that gives the entry point. */
  static async load(scripts: Record<string, string>): Promise<ScriptSandbox> {
    const pages = (megabytes: number) => (megabytes * 2 ** 20) / PAGE_BYTES;
    const wasmMemory = new WebAssembly.Memory({ initial: pages(FIRST_MEGABYTES), maximum: pages(MOST_MEGABYTES) });
    // The package's types describe its CommonJS build, whose default export is one level down.
    const engine = await newQuickJSWASMModuleFromVariant(
      newVariant(variant as unknown as QuickJSSyncVariant, { wasmMemory }),
    );
    return new ScriptSandbox(
      wasmMemory,
      engine.newContext({ intrinsics: { ...DefaultIntrinsics, Date: false } }),
      scripts,
    );
  }

  private constructor(memory: WasmMemory, vm: QuickJSContext, scripts: Record<string, string>) {
    this.#memory = memory;
    this.#vm = vm;
    vm.runtime.setMaxStackSize(STACK_BYTES);
    vm.runtime.setInterruptHandler(() => process.cpuUsage(this.#started).user > SECONDS * 1e6);
    const answer = vm.newFunction("answer", (question) => vm.newString(this.#answer(vm.getString(question))));
    this.#entry = this.#watch(() => {
      const results = Object.entries(scripts).map(([name, code]) =>
        this.#unwrap(vm.evalCode(code, name, { type: "global" })),
      );
      return this.#unwrap(vm.callFunction(results.at(-1) as QuickJSHandle, vm.undefined, answer));
    });
    // The allocator marks the end of its heap, so all that is in use lies before the last word that is not zero.
    const words = new Uint32Array(memory.buffer);
    let used = words.length;
    while (words[used - 1] === 0) used--;
    this.#loaded = new Uint8Array(words.slice(0, used).buffer);
  }

  /** Handles made here need no disposal: the next call overwrites the memory that they take. */
  call(input: string, answer: (question: string) => string): string {
    const vm = this.#vm;
    new Uint8Array(this.#memory.buffer).set(this.#loaded);
    this.#answer = answer;
    return this.#watch(() =>
      vm.getString(this.#unwrap(vm.callFunction(this.#entry, vm.undefined, vm.newString(input)))),
    );
  }

  #watch<Value>(work: () => Value): Value {
    this.#started = process.cpuUsage();
    watchdog.context.work = work;
    try {
      return watchdog.script.runInContext(watchdog.context, { timeout: LAST_RESORT_MS });
    } catch (error) {
      if (error instanceof ScriptFailure) throw error;
      const { code, message } = error as NodeJS.ErrnoException;
      throw new ScriptFailure(code === "ERR_SCRIPT_EXECUTION_TIMEOUT" ? TOO_SLOW : message, undefined);
    }
  }

  #unwrap(result: ReturnType<QuickJSContext["evalCode"]>): QuickJSHandle {
    if (!result.error) return result.value;
    this.#started = process.cpuUsage();
    const thrown = this.#vm.dump(result.error);
    const { name, message, stack } = Object(thrown);
    if (name === "InternalError" && message === "interrupted") throw new ScriptFailure(TOO_SLOW, stack);
    // With no memory left for an error, QuickJS throws null.
    if (thrown === null || message === "out of memory") {
      throw new ScriptFailure(`it needs more than ${MOST_MEGABYTES} MB of memory`, stack ?? "");
    }
    throw new ScriptFailure(message ? `${name}: ${message}` : `it threw ${JSON.stringify(thrown)}`, String(stack));
  }
}
