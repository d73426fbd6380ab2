export { withoutFileContents } from "./journal.ts";
