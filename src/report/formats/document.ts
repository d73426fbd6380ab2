export * from "../document.ts";
