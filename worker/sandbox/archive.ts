import type { SavedFile } from "../../src/formats/actions.ts";
import { type ByteReader, lengthOf } from "./byte-store.ts";
import { nameBytes } from "./disk.ts";

// Writes tar's pax format. Node's tar libraries take a name as text, which would change one that is not UTF-8.

const BLOCK = 512;
const ZEROS = Buffer.alloc(2 * BLOCK);
const FLAGS: Record<string, string> = { f: "0", hardLink: "1", l: "2", d: "5", p: "6", pax: "x" };

/** An archive, in pieces. `firstLinks` remembers, from one archive to the next, where each inode was put. */
export function savedFilesAsTar(
  files: readonly SavedFile[],
  read: ByteReader,
  firstLinks: Map<string, string>,
): Buffer[] {
  const members = files.flatMap(({ path, type, mode, uid, gid, mtime, inode, content }) => {
    const sameAs = inode && firstLinks.get(inode);
    if (inode && !sameAs) firstLinks.set(inode, path);
    const pieces = read(content ?? []);
    const linkpath = type === "l" ? Buffer.concat(pieces).toString("latin1") : sameAs;
    const kind = sameAs ? "hardLink" : type;
    return [
      ...member("pax", 0, [paxRecords({ path, mtime, uid, gid, ...(linkpath && { linkpath }) })]),
      ...member(kind, mode, kind === "f" ? pieces : []),
    ];
  });
  return [...members, ZEROS];
}

/** A header, the body, and padding to a whole block. The pax records before it give the name, owner and time. */
function member(kind: string, mode: number, body: readonly Buffer[]): Buffer[] {
  const size = lengthOf(body);
  const header = Buffer.alloc(BLOCK);
  const octal = (value: number, at: number, digits: number) =>
    header.write(value.toString(8).padStart(digits, "0"), at);
  header.write("-", 0);
  octal(mode, 100, 7);
  octal(size, 124, 11);
  header.write(`        ${FLAGS[kind]}`, 148);
  header.write("ustar\x0000", 257);
  // The checksum is taken with spaces in its own place.
  const checksum = header.reduce((sum, byte) => sum + byte);
  octal(checksum, 148, 7);
  return [header, ...body, ZEROS.subarray(0, (BLOCK - (size % BLOCK)) % BLOCK)];
}

/** Each record begins with its own length, those digits included. */
function paxRecords(fields: Record<string, string | number>): Buffer {
  const records = Object.entries(fields).map(([key, value]) => {
    const rest = ` ${key}=${value}\n`;
    const digits = String(rest.length + String(rest.length).length).length;
    return `${rest.length + digits}${rest}`;
  });
  return nameBytes(records.join(""));
}
