import { chmodSync, copyFileSync, existsSync, mkdirSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { librariesOf } from "../../worker/docker/libraries.ts";
import { Refusal } from "../formats/errors.ts";

const REQUIRED = ["bash", "git", "patch"];
const USUAL =
  `awk base64 basename cat chmod chown cmp comm cp cut date dd df diff dirname du echo env expr false find flock
  fold grep gzip head hostname id install join kill ln ls md5sum mkdir mkfifo mktemp mv nice nl nohup nproc od paste
  pgrep pkill printenv printf ps pwd readlink realpath rm rmdir sed seq setsid sh sha1sum sha256sum shuf sleep sort split
  stat stdbuf sync tac tail tar tee test timeout touch tr true truncate tty uname uniq wc whoami xargs yes`.split(
    /\s+/,
  );

export const HOST_PROGRAMS = [...REQUIRED, ...USUAL];
/** Parts of the C library that every real image has, and that outside agents load. */
export const HOST_LIBRARIES = ["libpthread.so.0", "libdl.so.2", "librt.so.1", "libm.so.6", "libutil.so.1"];

/** Fills `root` with a small Linux system: this machine's own programs, and the libraries that they load. */
export function copyHostSystem(root: string): void {
  for (const folder of ["usr/bin", "etc", "root", "tmp"]) mkdirSync(join(root, folder), { recursive: true });
  chmodSync(join(root, "tmp"), 0o1777);
  symlinkSync("usr/bin", join(root, "bin"));
  writeFileSync(join(root, "etc/passwd"), "root:x:0:0:root:/root:/bin/bash\n");
  writeFileSync(join(root, "etc/group"), "root:x:0:\n");

  const files = new Set<string>();
  for (const name of HOST_PROGRAMS) {
    const file = locate(name);
    if (file === undefined) continue;
    files.add(file);
    if (file !== `/usr/bin/${name}` && file !== `/bin/${name}`) symlinkSync(file, join(root, "usr/bin", name));
  }
  const libraries = librariesOf([...files]);
  const libc = libraries.find((file) => file.endsWith("/libc.so.6"));
  const besideLibc = libc ? HOST_LIBRARIES.map((name) => join(dirname(libc), name)).filter(existsSync) : [];
  for (const file of new Set([...files, ...libraries, ...besideLibc])) {
    mkdirSync(dirname(join(root, file)), { recursive: true });
    copyFileSync(file, join(root, file));
  }
}

function locate(name: string): string | undefined {
  const folders = ["/usr/bin", "/bin", ...(process.env.PATH ?? "").split(":")];
  const found = folders.map((folder) => join(folder, name)).find(existsSync);
  if (!found && REQUIRED.includes(name)) throw new Refusal(`The demo's image needs ${name}. Install it and try again.`);
  return found && realpathSync(found);
}
