import { readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { packagePath } from "../../src/formats/installation.ts";
import { State } from "../../src/formats/state.ts";
import { Evidence } from "../../worker/agents/builtin/strategies/structured-evidence.ts";
import { applyUpdate, EMPTY_STATE } from "../../worker/agents/builtin/strategies/structured-update.ts";

const NEEDED = [
  { op: "add_condition", text: "Tests pass." },
  { op: "set_plan", plan: ["Fix."], next_action: "Read." },
];

/** A state and its journal. `patch` gives the errors, or none once it has applied the patch. */
function keeper() {
  const evidence = new Evidence();
  const size = (state) => JSON.stringify(state).length;
  const kept = {
    state: EMPTY_STATE,
    cap: Infinity,
    /** With no command, it is a `hist` action. */
    act(command, ...paths) {
      const id = evidence.lastAction + 1;
      evidence.addAction({ id, command, changed: paths });
      return id;
    },
    send(text) {
      const state = applyUpdate(evidence.markStale(kept.state), text, { evidence, cap: kept.cap, size });
      if (Array.isArray(state)) return state;
      kept.state = State.parse(state);
      evidence.addState(state);
      return [];
    },
    patch: (...operations) =>
      kept.send(JSON.stringify({ base_version: kept.state.version, operations: [...NEEDED, ...operations] })),
  };
  return kept;
}

const fact = (evidence, files, status = "observed") => ({ op: "add_fact", text: "It is so.", status, evidence, files });
const check = (evidence, files) => ({ op: "add_check", result: "passed", evidence, files });

test("no sequence of patches and rebuilds revives a stale entry without newer evidence", () => {
  const PATHS = ["a.py", "lib/b.py"];
  const files = fc.subarray([...PATHS, "./a.py", "/testbed/lib", "c.py"], { maxLength: 2 });
  const evidence = fc.array(fc.integer({ min: 1, max: 8 }), { maxLength: 2 });
  const record = (op, fields) => fc.record({ op: fc.constant(op), ...fields });
  const status = (...more) => fc.constantFrom("observed", "verified", "assumed", ...more);
  const id = (prefix) => fc.constantFrom(`${prefix}1`, `${prefix}2`);
  const operation = fc.oneof(
    record("add_fact", { text: fc.constantFrom("A is so.", " A  is so.", "B"), status: status(), evidence, files }),
    record("update_fact", { id: id("f"), status: status("superseded", "stale"), evidence, files }),
    record("add_check", { result: fc.constant("ok"), evidence, files }),
    record("update_check", { id: id("c"), result: fc.constant("ok"), evidence, files }),
    record("remove", { id: fc.oneof(id("f"), id("c")) }),
  );
  const move = fc.oneof(
    { weight: 16, arbitrary: fc.record({ operations: fc.array(operation, { maxLength: 2 }) }) },
    { weight: 2, arbitrary: fc.record({ change: fc.constantFrom(...PATHS) }) },
    fc.constant({ hist: true }),
    fc.constant({ rebuild: true }),
  );
  const covers = (named, path) => named === path || path.startsWith(`${named}/`);
  let revivals = 0;
  const property = fc.property(fc.array(move, { maxLength: 100, size: "max" }), (moves) => {
    const kept = keeper();
    const shell = [kept.act("test"), kept.act("test")];
    const changes = [];
    /** From what an entry says to the newest change that has ever been seen to outdate it. */
    const barriers = new Map();
    const entries = () => [
      ...kept.state.facts.map((entry) => ({
        ...entry,
        says: entry.text.replaceAll(" ", ""),
        live: !/stale|superseded/.test(entry.status),
      })),
      ...kept.state.checks.flatMap((entry) =>
        [entry.id, Math.max(...entry.evidence)].map((says) => ({
          ...entry,
          says,
          live: !entry.stale,
          files: entry.files.length ? entry.files : PATHS,
        })),
      ),
    ];
    for (const { operations, change, hist, rebuild } of moves) {
      if (hist) kept.act(null);
      if (change) changes.push({ path: change, at: shell[shell.push(kept.act("edit; test", change)) - 1] });
      for (const { says, files, evidence } of entries()) {
        const later = changes.filter(
          ({ path, at }) => at > Math.max(...evidence) && files.some((named) => covers(named, path)),
        );
        if (later.length > 0 && evidence.length > 0)
          barriers.set(says, Math.max(barriers.get(says) ?? 0, later.at(-1).at));
      }
      if (rebuild) kept.state = { ...kept.state, facts: [], checks: [] };
      if (!operations || kept.patch(...operations).length > 0) continue;
      for (const { says, live, evidence } of entries()) {
        if (!live || !barriers.has(says)) continue;
        expect(Math.max(...evidence.filter((action) => shell.includes(action)))).toBeGreaterThanOrEqual(
          barriers.get(says),
        );
        revivals++;
      }
    }
  });
  fc.assert(property, { seed: 5, numRuns: Number(process.env.SWETRIAL_TRIALS ?? 200) });
  expect(revivals).toBeGreaterThan(20);
});

test("no malformed patch throws, or changes the state", () => {
  const ops = [
    "add_fact",
    "update_fact",
    "add_check",
    "merge_dead_ends",
    "set_pointers",
    "set_change",
    "remove",
    "__proto__",
  ];
  const text = fc.oneof(fc.string({ unit: "binary" }), fc.constantFrom("f1", "../..", "\0", "observed", "action 1e9"));
  const value = fc.oneof(fc.jsonValue({ maxDepth: 2 }), text, fc.array(text), fc.array(fc.double()));
  const keys = fc.constantFrom("id", "ids", "text", "status", "evidence", "files", "pointers", "result", "path");
  const fields = fc.dictionary(keys, value, { maxKeys: 4 });
  const operation = fc.oneof(
    fc.tuple(fc.constantFrom(...ops), fields).map(([op, rest]) => ({ op, ...rest })),
    fields.map((rest) => ({ ...fact([1], ["a.py"]), ...rest })),
    value,
  );
  const patch = fc
    .array(operation, { maxLength: 3 })
    .map((operations) => JSON.stringify({ base_version: 1, operations }));
  const torn = fc.tuple(patch, fc.nat(200)).map(([whole, at]) => whole.slice(0, at) + whole.slice(at + 1));
  const deep = fc.constant(`{"base_version":1,"operations":[${"[".repeat(40_000)}${"]".repeat(40_000)}]}`);
  const property = fc.property(fc.oneof({ weight: 9, arbitrary: patch }, torn, fc.json(), text, deep), (written) => {
    const kept = keeper();
    kept.patch(fact([kept.act("cat")], ["a.py"]));
    const before = structuredClone(kept.state);
    if (kept.send(written).length > 0) expect(kept.state).toEqual(before);
  });
  fc.assert(property, { seed: 8, numRuns: 500 });
});

test.each([
  [{ op: "remove", id: "f1" }, "only a stale or superseded"],
  [{ op: "remove", id: "d1" }, "only a stale or superseded"],
  [{ op: "update_fact", id: "f1", status: "stale", evidence: [1], files: [] }, "status"],
  [{ ...fact([1], []), date: 99 }, "date"],
  [{ ...fact([], []), text: "New." }, "needs evidence"],
  [fact([2], []), "no bash action"],
  [check([], []), "the action that ran it"],
  [{ op: "add_constraint", text: "No new API.", reason: " " }, "reason may not be blank"],
  [{ op: "set_plan", plan: [], next_action: "Read." }, "may not be empty"],
  [
    { op: "set_pointers", pointers: ["a.py::f", "action 1", "a.py:12", "/etc/x", "action 9"] },
    "not a.py:12, /etc/x, action 9.",
  ],
  [{ op: "merge_dead_ends", ids: ["d1", "d2"], text: "Both." }, "fits without"],
])("%j is rejected", (operation, error) => {
  const kept = keeper();
  const deadEnds = ["One.", "Two."].map((text) => ({ op: "add_dead_end", text, files: [] }));
  expect(kept.patch(fact([kept.act("cat")], ["a.py"]), ...deadEnds)).toEqual([]);
  kept.act(null);
  expect(kept.patch(operation)[0]).toContain(error);
});

test("a first patch needs the right version, a condition and a plan, and may come in a code fence", () => {
  const kept = keeper();
  expect(kept.send('{"base_version": 3, "operations": []}')).toHaveLength(3);
  expect(kept.send(`Here:\n\`\`\`json\n${JSON.stringify({ base_version: 0, operations: NEEDED })}\n\`\`\``)).toEqual(
    [],
  );
});

test("a change outdates checks of its file or of the whole repository, and annotates dead ends and changes", () => {
  const kept = keeper();
  kept.patch(
    ...[["a.py"], ["b.py"], []].map((files) => check([kept.act("pytest")], files)),
    { op: "add_dead_end", text: "Caching.", files: ["a.py"] },
    { op: "set_change", path: "a.py", summary: "Guard.", verified: true },
  );
  const edit = kept.act("edit && pytest", "a.py");
  kept.patch();
  expect(kept.state.checks.map(({ stale }) => stale)).toEqual([true, false, true]);
  expect(kept.state).toMatchObject({ dead_ends: [{ files_changed: true }], changes: [{ verified: false }] });
  expect(kept.patch({ ...check([kept.act("ls")], []), op: "update_check", id: "c3" })[0]).toContain("did not run");
  expect(kept.patch({ ...check([edit], []), op: "update_check", id: "c3" })).toEqual([]);
  expect(kept.state.checks[2]).toMatchObject({ command: "edit && pytest", stale: false });
});

test("dead ends are merged to get under the cap", () => {
  const kept = keeper();
  kept.patch(...["a", "b"].map((name) => ({ op: "add_dead_end", text: name.repeat(500), files: [name] })));
  kept.cap = 1000;
  expect(kept.patch()).toEqual([expect.stringContaining("may take 1000")]);
  expect(kept.patch({ op: "merge_dead_ends", ids: ["d1", "d2"], text: "Both." })).toEqual([]);
  expect(kept.state.dead_ends).toMatchObject([{ text: "Both.", files: ["a", "b"] }]);
});

test("the manual's patch gives the manual's state", () => {
  const page = readFileSync(packagePath("docs/strategies.md"), "utf8");
  const [patch, state] = page.match(/(?<=```json)[^`]+/g);
  const kept = keeper();
  kept.act("cat lib/leap.sh");
  kept.act("bash tests/leap.sh");
  kept.act("edit", "lib/leap.sh");
  expect(kept.send(patch)).toEqual([]);
  expect(kept.state).toEqual(JSON.parse(state));
});
