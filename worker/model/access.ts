import { Pause } from "../../src/formats/errors.ts";

const OWN_ADDRESSES: Record<string, string> = {
  openai: "https://api.openai.com/v1",
  anthropic: "https://api.anthropic.com",
};

/** The key and the address that it is sent to come from the environment, and from nowhere else. */
export function accessTo(provider: string) {
  const prefix = provider.toUpperCase();
  const key = process.env[`${prefix}_API_KEY`]?.trim();
  if (!key) throw new Pause(`${prefix}_API_KEY is not set. Export it; any text will do for a server with no key.`);
  if (/[^!-~]/.test(key)) throw new Pause(`${prefix}_API_KEY holds a space or an unusual character. Export it again.`);
  const address = process.env[`${prefix}_BASE_URL`]?.trim() || (OWN_ADDRESSES[provider] ?? "");
  const url = URL.parse(address);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw new Pause(
      `Set ${prefix}_BASE_URL to the server's address, such as http://localhost:8000/v1, with no password.`,
    );
  }
  return { prefix, key, address, origin: url.origin };
}
