// Words and figures for people, shared by the terminal, the reports and plan.md. This file formats numbers, and has no
// imports, since the browser bundles it.

type Bounds = readonly [number, number];

const UNKNOWN = "unknown";

/**
 * Intl rounds halves up as a reader would, where `toFixed` follows the nearest binary fraction. A format is slow to
 * make, so each is made at its first use.
 */
function formatter(options: Intl.NumberFormatOptions): (value: number) => string {
  let format: Intl.NumberFormat | undefined;
  return (value) => {
    format ??= new Intl.NumberFormat("en-US", options);
    return format.format(value);
  };
}

const ONE_DECIMAL = { minimumFractionDigits: 1, maximumFractionDigits: 1 };
const tenths = formatter({ ...ONE_DECIMAL, signDisplay: "negative" });
const signedTenths = formatter({ ...ONE_DECIMAL, signDisplay: "exceptZero" });
const hundredths = formatter({ minimumFractionDigits: 2, maximumFractionDigits: 2 });
const atMostHundredths = formatter({ maximumFractionDigits: 2 });
const twoDigits = formatter({ minimumSignificantDigits: 2, maximumSignificantDigits: 2 });
const threeDigits = formatter({ maximumSignificantDigits: 3 });

/** Without the binary noise of the product, which would turn 28.75 into 28.749999. */
function hundredfold(share: number): number {
  return Number((share * 100).toFixed(9));
}

export function count(value: number): string {
  return atMostHundredths(value);
}

export function counted(value: number, noun: string): string {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

export function percent(share: number | null): string {
  return share === null ? UNKNOWN : `${tenths(hundredfold(share))}%`;
}

export function percentRange([low, high]: Bounds): string {
  return `${tenths(hundredfold(low))}–${percent(high)}`;
}

/** A difference of two rates, in percentage points. */
export function points(difference: number): string {
  return signedTenths(hundredfold(difference));
}

export function pointsRange([low, high]: Bounds): string {
  return `${points(low)} to ${points(high)}`;
}

export function marginPoints(margin: number): string {
  return counted(hundredfold(margin), "point");
}

export function ratio(value: number): string {
  return hundredths(value);
}

export function pValue(p: number): string {
  return p < 0.0001 ? "<0.0001" : threeDigits(p);
}

export function thousands(tokens: number): string {
  return tokens % 1000 === 0 ? `${tokens / 1000}K` : count(tokens);
}

/** An identifier such as `step_limit`, as words. */
export function words(identifier: string): string {
  return identifier.replaceAll("_", " ");
}

/** An amount for people: to the cent or, under ten cents, to two digits. */
export function dollars(amount: number | null): string {
  if (amount === null) return UNKNOWN;
  // Sums that cancel leave a trace on either side of zero.
  if (amount < 1e-9) return "$0.00";
  return `$${amount < 0.1 ? twoDigits(amount) : hundredths(amount)}`;
}

export function shortened(text: string, length: number): string {
  const letters = [...text.slice(0, 2 * length + 1)];
  return letters.length > length ? `${letters.slice(0, length).join("")}...` : text;
}
