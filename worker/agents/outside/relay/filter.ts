import { snakeCase, WRAPPERS, whyRefused } from "../../../../src/formats/extra-body.ts";
import { isObject } from "../../../../src/formats/json.ts";
import type { Body } from "../../../model/api.ts";
import { isDeeper } from "../../../model/receive.ts";

// The container has no network, and the provider must not become one. Whatever the agent's settings say, its commands
// can reach the relay too, so every request is searched, at any depth.

// The search blocks the worker, and these limits keep it short. A history of a thousand steps has about 20,000 values.
const DEEPEST = 64;
const MOST_VALUES = 200_000;
const LONGEST_KEY = 256;

/** Tools that the agent itself runs. Any other kind is refused, so that one that a provider adds later is too. */
const CLIENT_TOOL = /^(function|custom|namespace|local_shell|apply_patch|(bash|text_editor|computer|memory)_\d+)$/;
const PROVIDER_TYPE =
  /web_?(search|fetch)|^(x|file|google)_search|mcp|code_(interpreter|execution)|image_generation|server_tool|^container/i;
const ADDRESS_KEY = /ur[li]s?$|(^|_)href$/;
const STORED_KEY = /^(file|vector_store|container|connector)_ids?$/;
/** These hold an input's bytes, but some servers take an address there too. */
const BYTES_KEY = /^(data|file_data|image|audio|video|source|document|file)$/;
/** In a tool's definition, these describe its arguments. Any word may appear in them. */
const TOOL_DATA = ["parameters", "input_schema", "output_schema", "input_examples", "format"];

/** The relay sets these keys, and some servers would read another spelling of one in its place. */
const PLANNED_KEY = /^(model|temperature|reasoning(_effort)?|max_\w*tokens|n_predict|stream(_options)?)$/;

/** Why the request may not be sent, or undefined where it may. */
export function objectionTo(body: Body): string | undefined {
  if (isDeeper(body, DEEPEST)) return `the request is nested more than ${DEEPEST} levels deep`;
  if (countValues(body) > MOST_VALUES) return `the request holds more than ${MOST_VALUES} values`;
  for (const [key, value] of Object.entries(body)) {
    const reason = whyRefused(key, value) ?? whyPastThePlan(key, value);
    if (reason) return `${key} ${reason}`;
  }
  return search(body, "", false);
}

function countValues(value: unknown): number {
  if (typeof value !== "object" || value === null) return 1;
  return Object.values(value).reduce((sum: number, inner) => sum + countValues(inner), 1);
}

function whyPastThePlan(key: string, value: unknown): string | undefined {
  const name = snakeCase(key);
  const isWrapper = WRAPPERS.includes(name) && value !== null && !(isObject(value) && Object.keys(value).length === 0);
  if (isWrapper) return "could replace what the plan fixes. Send its keys at the top level";
  return name !== key && PLANNED_KEY.test(name) ? `could replace what the plan fixes. Spell it ${name}` : undefined;
}

/** `isTool` is whether `value` defines a tool, or lists some. */
function search(value: unknown, path: string, isTool: boolean): string | undefined {
  if (typeof value !== "object" || value === null) return undefined;
  const node = value as Body;
  if (isTool && !Array.isArray(value) && !runsInContainer(node)) return providerTool(path, node);
  if (isReference(node, path)) return byAddress(path);
  for (const key of Object.keys(node)) {
    if (key.length > LONGEST_KEY) return `a key is longer than ${LONGEST_KEY} characters`;
    const inner = node[key];
    // Some servers read keys whatever their case.
    const name = key.toLowerCase();
    const at = path ? `${path}.${key}` : key;
    if (inner === null || isData(node, key, path, isTool)) continue;
    const listsTools = Array.isArray(value) ? isTool : holdsTools(node, name);
    const found = objectionToKey(node, name, inner, at, listsTools) ?? search(inner, at, listsTools);
    if (found) return found;
  }
  return undefined;
}

/** On Messages, a system message may define one more tool. */
function holdsTools(node: Body, name: string): boolean {
  return /(^|_)tools$/.test(name) || (node.type === "tool_definition" && name === "definition");
}

/** On Responses, an item that has an id and no type or role stands for a stored one. */
function isReference({ type, role, id }: Body, path: string): boolean {
  return type === "item_reference" || (!type && !role && id !== undefined && /^input\.\d+$/.test(path));
}

function objectionToKey(node: Body, name: string, value: unknown, at: string, listsTools: boolean) {
  if (name === "type" && typeof value === "string" && PROVIDER_TYPE.test(value)) return providerTool(at, node);
  if (isUnpriced(name, value)) return `${at} (${value}) would be billed in a way that the plan has no price for`;
  if (STORED_KEY.test(name)) return byAddress(at);
  const texts = [value].flat().filter((item) => typeof item === "string");
  if (listsTools && texts.length > 0) return providerTool(at, { type: texts[0] });
  if (ADDRESS_KEY.test(name) && texts.some((text) => !text.startsWith("data:"))) return byAddress(at);
  const mayBeAddress = BYTES_KEY.test(name) && node.type !== "text" && node.type !== "search_result";
  return mayBeAddress && texts.some((text) => /^\s*[a-z][a-z\d+.-]{0,20}:\/\//i.test(text)) ? byAddress(at) : undefined;
}

/** Anthropic charges more for a cache that lasts an hour, and leaves its own compaction out of a call's usage. */
function isUnpriced(name: string, value: unknown): boolean {
  return typeof value === "string" && /^(ttl \d+h|type compact_\d+)$/.test(`${name} ${value}`);
}

/** Whether the provider only reads this part, or hands it back: a schema, or the arguments of an earlier call. */
function isData(node: Body, key: string, path: string, isTool: boolean): boolean {
  if (isTool) return TOOL_DATA.includes(key);
  if (key === "parameters") return /^(tools\.\d+\.function|functions\.\d+)$/.test(path);
  if (key === "schema") return node.type === "json_schema" || path === "response_format.json_schema";
  if (path === "metadata" || path === "client_metadata") return typeof node[key] === "string";
  return (node.type === "tool_use" && key === "input") || (node.type === "tool_search_call" && key === "arguments");
}

function runsInContainer(tool: Body): boolean {
  const { type, environment } = tool;
  if (type === undefined) return typeof tool.name === "string" && isObject(tool.input_schema);
  if (type === "tool_search") return tool.execution === "client";
  if (type === "shell") return environment == null || (isObject(environment) && environment.type === "local");
  return typeof type === "string" && CLIENT_TOOL.test(type);
}

function providerTool(path: string, tool: Body): string {
  const kind = typeof tool.type === "string" ? tool.type : Object.keys(tool).join(", ");
  return `${path} (${kind.slice(0, 60)}) is not a tool that runs in the container. Turn it off in the agent`;
}

function byAddress(path: string): string {
  return `${path} gives an input by its address. Send the contents themselves`;
}
