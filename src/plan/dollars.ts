const cents = new Intl.NumberFormat("en-US", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
const twoDigits = new Intl.NumberFormat("en-US", { minimumSignificantDigits: 2, maximumSignificantDigits: 2 });

/** An amount for people: to the cent or, under ten cents, to two digits. */
export function dollars(amount: number | null): string {
  if (amount === null) return "unknown";
  // Sums that cancel leave a trace on either side of zero.
  if (amount < 1e-9) return "$0.00";
  return `$${(amount < 0.1 ? twoDigits : cents).format(amount)}`;
}
