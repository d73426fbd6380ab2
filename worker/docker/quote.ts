/** A file's name need not be text, and is then given as bytes. */
export type Word = string | Buffer;

/** One bash word, in ASCII, whatever `word` holds. */
export function quote(word: Word): string {
  const bytes = Buffer.from(word).toString("latin1");
  return `$'${bytes.replace(/[^ -~]|['\\]/g, octalEscape)}'`;
}

/** Both bash and git read this. */
export function octalEscape(byte: string): string {
  return `\\${byte.charCodeAt(0).toString(8).padStart(3, "0")}`;
}
