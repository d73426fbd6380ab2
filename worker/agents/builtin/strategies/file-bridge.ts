/**
 * Runs inside the sandbox, which is given this function's text, so it can use nothing from outside its own body.
 * It loads the strategy's module, and gives the function by which the worker calls the strategy's methods.
 */
export function bridge(answer: (question: string) => string, define: (...scope: unknown[]) => void, onlyTypes: string) {
  const fromWorker = (key: string, parameters: unknown[] = []) => {
    const { value, error } = JSON.parse(answer(JSON.stringify([key, parameters])));
    if (error !== undefined) throw new Error(error);
    return value;
  };

  let random = 1;
  // Park and Miller's generator. The worker seeds it for each call.
  Math.random = () => {
    random = (random * 48_271) % 0x7fffffff;
    return random / 0x7fffffff;
  };
  const log = (...values: unknown[]) => {
    fromWorker("log", [values.map((value) => (typeof value === "string" ? value : JSON.stringify(value))).join(" ")]);
  };
  Object.assign(globalThis, {
    console: { log, info: log, warn: log, error: log, debug: log },
    structuredClone: (value: unknown) => JSON.parse(JSON.stringify(value)),
  });

  const module: { exports: { __esModule?: boolean; default?: object } } = { exports: {} };
  define(module.exports, module, () => {
    throw new Error(onlyTypes);
  });
  const { exports } = module;
  // biome-ignore lint/suspicious/noExplicitAny: the worker checks whatever the file gives.
  const strategy: any = exports.__esModule || Object.keys(exports).length === 0 ? exports.default : exports;

  function describe(methods: string[]) {
    if (typeof strategy !== "object" || strategy === null) return null;
    const keys = [...Object.keys(strategy), ...methods.filter((method) => method in strategy)];
    const described = (value: unknown) =>
      typeof value === "function" ? { line: Reflect.get(value, "lineNumber") } : value;
    return Object.fromEntries(keys.map((key) => [key, described(strategy[key])]));
  }

  /** Data crosses only when the strategy reads it: most strategies need little of a long trial. */
  function argumentOf(functions: string[], data: string[]) {
    const argument: Record<string, unknown> = {};
    const read: Record<string, unknown> = {};
    for (const key of functions) argument[key] = (...parameters: unknown[]) => fromWorker(key, parameters);
    for (const key of data) {
      Object.defineProperty(argument, key, { enumerable: true, get: () => (read[key] ??= fromWorker(key)) });
    }
    return argument;
  }

  return (input: string): string => {
    const { methods, method, functions, data, seed } = JSON.parse(input);
    if (methods) return JSON.stringify({ value: describe(methods) });
    random = seed;
    const value = strategy[method](argumentOf(functions, data));
    if (value instanceof Promise) throw new Error(`${method} cannot be async. To ask the model, return { ask }`);
    return JSON.stringify({ value });
  };
}
