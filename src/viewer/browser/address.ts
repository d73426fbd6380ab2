import { useLayoutEffect, useState } from "preact/hooks";

const FILTERS = ["find", "arm", "baseline", "differ", "result", "sort", "search"] as const;

/** An empty string where the reader has chosen nothing. */
export type Filters = Record<(typeof FILTERS)[number], string>;

/** All that the reader has chosen lives after the `#`, so that a copied address, a reload and Back all show it. */
export interface Address extends Filters {
  /** The task that is open, with the paths of its trials that are, and the section reached in each. */
  task: string;
  trials: string[];
  sections: number[];
}

export const NO_FILTERS = Object.fromEntries(FILTERS.map((name) => [name, ""])) as Filters;
export const CLOSED = { task: "", trials: [], sections: [] };

export function currentAddress(): Address {
  const given = new URLSearchParams(location.hash.slice(1));
  return {
    ...(Object.fromEntries(FILTERS.map((name) => [name, given.get(name) ?? ""])) as Filters),
    task: given.get("task") ?? "",
    trials: given.getAll("trial").slice(0, 2),
    sections: given.getAll("at").map(Number),
  };
}

export function filtersOf({ task, trials, sections, ...filters }: Address): Filters {
  return filters;
}

export function linkTo({ task = "", trials = [], sections = [], ...filters }: Partial<Address>): string {
  const pairs = [
    ...Object.entries({ ...filters, task }).filter(([, value]) => value),
    ...trials.map((path) => ["trial", path]),
    ...sections.map((section) => ["at", String(section)]),
  ];
  // A bare `#` would scroll to the top.
  return `#${String(new URLSearchParams(pairs)).replaceAll("%2F", "/") || "report"}`;
}

/** Adds to the browser's history, so Back undoes it. */
export function navigate(changes: Partial<Address>): void {
  location.hash = linkTo({ ...currentAddress(), ...changes });
}

/** Adds nothing to the history, which typing and scrolling would soon fill. */
export function replaceAddress(changes: Partial<Address>): void {
  history.replaceState(null, "", linkTo({ ...currentAddress(), ...changes }));
  dispatchEvent(new Event("hashchange"));
}

export function useAddress(): Address {
  const [address, setAddress] = useState(currentAddress);
  useLayoutEffect(() => {
    const update = () => setAddress(currentAddress());
    addEventListener("hashchange", update);
    return () => removeEventListener("hashchange", update);
  }, []);
  return address;
}
