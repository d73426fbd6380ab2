import type { ChainableCommander, Redis } from "ioredis";
import type { JournalEvent } from "../formats/journal.ts";

const BATCH_BYTES = 4_000_000;

// The copy takes the stream's place only if it is whole: Redis may have restarted while it was being made.
const REPLACE = `
local copy, stream = unpack(KEYS)
if redis.call('XLEN', copy) ~= tonumber(ARGV[1]) then return 0 end
redis.call('RENAME', copy, stream)
return 1`;

interface Source {
  read(): Iterable<JournalEvent>;
  /** Adds the commands that must take effect together with the new stream. */
  alongside(step: ChainableCommander): ChainableCommander;
}

/** Makes a stream anew from a journal on disk, a batch at a time, and gives the id of its last entry. */
export async function restoreStream(redis: Redis, stream: string, { read, alongside }: Source): Promise<string> {
  const copy = `${stream}:copy`;
  for (;;) {
    const epoch = Date.now();
    let [lastId, entries, bytes] = ["", 0, 0];
    let batch = redis.pipeline().del(copy);
    for (const event of read()) {
      const [id, text] = [`${epoch}-${entries++}`, JSON.stringify(event)];
      batch.xadd(copy, id, "prev", lastId, "event", text);
      lastId = id;
      bytes += text.length;
      if (bytes < BATCH_BYTES) continue;
      await send(batch);
      [batch, bytes] = [redis.pipeline(), 0];
    }
    if (entries === 0) throw new Error("A trial's journal was deleted during the run. Run the same command again.");
    await send(batch);
    const [replaced] = await send(alongside(redis.multi().eval(REPLACE, 2, copy, stream, entries)));
    if (replaced === 1) return lastId;
  }
}

async function send(batch: ChainableCommander): Promise<unknown[]> {
  const answers = (await batch.exec()) ?? [];
  const errors = answers.flatMap(([error]) => error ?? []);
  // After a lost connection a batch is sent again, and Redis refuses the entries that it has already.
  const error = errors.find(({ message }) => !message.includes("equal or smaller"));
  if (error) throw error;
  return answers.map(([, value]) => value);
}
