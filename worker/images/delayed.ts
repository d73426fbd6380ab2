/** An image cannot be had yet, for a reason that passes. Its trial comes back after `ms`, and the others go on. */
export class ImageDelayed extends Error {
  readonly ms: number;

  constructor(ms: number) {
    super("The image cannot be pulled yet.");
    this.ms = ms;
  }
}
