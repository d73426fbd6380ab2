// Words and figures for people, shared by the terminal, the reports and plan.md. This file formats numbers, and has no
// imports, since the browser bundles it.

type Interval = readonly [number, number];

const UNKNOWN = "unknown";

/** Rounds halves up as a reader would, where `toFixed` follows the nearest binary fraction. */
function decimals(places: number, options: Intl.NumberFormatOptions = {}) {
  return new Intl.NumberFormat("en-US", { minimumFractionDigits: places, maximumFractionDigits: places, ...options });
}

const tenths = decimals(1, { signDisplay: "negative" });
const signedTenths = decimals(1, { signDisplay: "exceptZero" });
const hundredths = decimals(2);
const threeDigits = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });
const atMostHundredths = decimals(2, { minimumFractionDigits: 0 });

/** Without the binary noise of the product, which would turn 28.75 into 28.749999. */
function hundredfold(share: number): number {
  return Number((share * 100).toFixed(9));
}

export function count(value: number): string {
  return atMostHundredths.format(value);
}

export function counted(value: number, noun: string): string {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

export function percent(share: number | null): string {
  return share === null ? UNKNOWN : `${tenths.format(hundredfold(share))}%`;
}

export function percentRange([low, high]: Interval): string {
  return `${tenths.format(hundredfold(low))}–${percent(high)}`;
}

/** A difference of two rates, in percentage points. */
export function points(difference: number): string {
  return signedTenths.format(hundredfold(difference));
}

export function pointsRange([low, high]: Interval): string {
  return `${points(low)} to ${points(high)}`;
}

export function marginPoints(margin: number): string {
  return counted(hundredfold(margin), "point");
}

export function ratio(value: number): string {
  return hundredths.format(value);
}

export function pValue(p: number): string {
  return p < 0.0001 ? "<0.0001" : threeDigits.format(p);
}

export function thousands(tokens: number): string {
  return tokens % 1000 === 0 ? `${tokens / 1000}K` : count(tokens);
}

/** An identifier such as `step_limit`, as words. */
export function words(identifier: string): string {
  return identifier.replaceAll("_", " ");
}

const cents = new Intl.NumberFormat("en-US", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
const twoDigits = new Intl.NumberFormat("en-US", { minimumSignificantDigits: 2, maximumSignificantDigits: 2 });

/** An amount for people: to the cent or, under ten cents, to two digits. */
export function dollars(amount: number | null): string {
  if (amount === null) return "unknown";
  // Sums that cancel leave a trace on either side of zero.
  if (amount < 1e-9) return "$0.00";
  return `$${(amount < 0.1 ? twoDigits : cents).format(amount)}`;
}

export function shortened(text: string, length: number): string {
  const letters = [...text.slice(0, 2 * length + 1)];
  return letters.length > length ? `${letters.slice(0, length).join("")}...` : text;
}
