import type { TrialConfig } from "../../src/formats/config.ts";
import { quote } from "../docker/quote.ts";

const FOLDER = "/tmp/.swetrial-tool";
/** An argument with any other name is on the standard input alone. */
const FILE_NAME = /^\w[\w-]{0,99}$/;

/** How the journal writes a call of one of the experiment's own tools. */
export function toolCommand(tool: string, input: object): string {
  return `${tool} ${JSON.stringify(input)}`;
}

/**
 * What bash runs for an action. A tool's script gets its arguments as JSON on its standard input and, since bash
 * cannot read JSON, as one file each in $SWETRIAL_ARGUMENTS.
 */
export function shellCommand({ tool, command }: { tool: string; command: string }, { tools }: TrialConfig): string {
  const own = tools && Object.hasOwn(tools, tool) ? tools[tool] : undefined;
  if (!own) return command;
  const json = command.slice(tool.length + 1);
  const named = Object.entries(JSON.parse(json)).filter(([name]) => FILE_NAME.test(name));
  const interpreter = own.interpreter.split(" ").map(quote).join(" ");
  const steps = [
    `rm -rf ${FOLDER}`,
    `mkdir -p ${FOLDER}/arguments`,
    write("script", own.script),
    write("input", `${json}\n`),
    ...named.map(([name, value]) =>
      write(`arguments/${name}`, typeof value === "string" ? value : JSON.stringify(value)),
    ),
    `SWETRIAL_ARGUMENTS=${FOLDER}/arguments ${interpreter} ${FOLDER}/script <${FOLDER}/input`,
  ];
  return `trap 'rm -rf ${FOLDER}' EXIT; ${steps.join(" && ")}`;
}

/** A shell's word cannot hold a NUL, so that goes as an escape. */
function write(file: string, text: string): string {
  return `printf %b ${quote(text.replaceAll("\\", "\\\\").replaceAll("\0", "\\0000"))} >${FOLDER}/${file}`;
}
