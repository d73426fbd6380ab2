export { workingSeconds } from "./measures.ts";
