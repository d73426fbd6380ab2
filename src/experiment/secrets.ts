const SECRET_VARIABLE = /_(API_KEY|TOKEN|SECRET|SECRET_ACCESS_KEY|PASSWORD)$/;
/** A server with no key takes any text, such as `none` or `anything`, which a prompt may hold by chance. */
const DUMMY = /^(.{0,7}|[A-Za-z]{8,19}|lm-studio|not-needed)$/;
/** On a fleet the key is on the workers alone, so the usual shapes are looked for too. */
const KEY_SHAPES = [
  /(?<![\w-])sk-(?=[\w-]{0,200}\d)[\w-]{32}/,
  /\b(hf|gsk|ghp)_[A-Za-z0-9]{30}/,
  /\bAIza[\w-]{35}/,
  /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----/,
];

/** Where `text` holds a key, and what to call it without repeating it. */
export function findSecret(text: string): { offset: number; what: string } | undefined {
  for (const [name, written = ""] of Object.entries(process.env)) {
    const value = written.trim();
    const offset = SECRET_VARIABLE.test(name) && !DUMMY.test(value) ? text.indexOf(value) : -1;
    if (offset >= 0) return { offset, what: `the value of ${name}` };
  }
  const offset = KEY_SHAPES.map((shape) => text.search(shape)).find((found) => found >= 0);
  return offset === undefined ? undefined : { offset, what: "what looks like a key" };
}
