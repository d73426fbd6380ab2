import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const GIT_FILES = {
  ".gitignore": "# Every file here is part of the record, whatever a .gitignore above says.\n!*\n.DS_Store\n*.swp\n",
  ".gitattributes": "# A patch's line ends are part of it.\n* -text\n",
};

/** Makes `git add` take all of a folder, byte for byte. A user's `*.log` would otherwise drop the harness's logs. */
export function keepInGit(folder: string): void {
  mkdirSync(folder, { recursive: true });
  for (const [name, text] of Object.entries(GIT_FILES)) {
    if (!existsSync(join(folder, name))) writeFileSync(join(folder, name), text);
  }
}
