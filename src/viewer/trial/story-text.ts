import { type Block, heading, listing, notice, paragraph, section, title } from "../../report/document.ts";
import { toTerminal } from "../../report/formats/terminal.ts";
import { count } from "../../text/figures.ts";
import type { ContextSizes, Part, Section, TrialStory } from "../data/trial.ts";
import { bothEnds } from "./parts.ts";

const MAX_CHARACTERS = 20_000;
const BARS = "▁▂▃▄▅▆▇█";

/** A trial for the terminal. */
export function storyText(story: TrialStory): string {
  const sections = [...story.findings, ...story.timeline].flatMap((one) => sectionBlocks(one, one.parts));
  return toTerminal([...opening(story), ...story.summary.map(paragraph), ...sparkline(story.context), ...sections]);
}

/** Tells trials while they run: each call gives the text of what is new in that story. */
export function follower(): (story: TrialStory) => string {
  const told = new Set<string>();
  return (story) => {
    const isNew = (...parts: unknown[]) => {
      const key = JSON.stringify([story.path, parts]);
      const wasTold = told.has(key);
      told.add(key);
      return !wasTold;
    };
    const steps = story.timeline.flatMap((one, index) => {
      // A command is known by its place, since its text can change once it has run.
      const commands = one.parts.filter(({ kind }) => kind === "command");
      const keyOf = (part: Part) =>
        part.kind === "command" ? commands.indexOf(part) : [part.label, part.text.slice(0, 200)];
      const parts = one.parts.filter((part) => isNew(index, keyOf(part)));
      return isNew(index) ? sectionBlocks(one, parts) : parts.flatMap(partBlocks);
    });
    const findings = story.findings.toReversed().filter(({ kind }) => isNew(kind));
    return toTerminal([
      ...(isNew("opening") ? opening(story) : []),
      ...steps,
      ...findings.flatMap((one) => sectionBlocks(one, one.parts)),
      ...(story.resolved !== null && isNew("result") ? section("Result", story.summary.map(paragraph)) : []),
    ]);
  };
}

function opening(story: TrialStory): Block[] {
  return [title(story.title), ...story.warnings.map(notice)];
}

function sectionBlocks({ title, figures }: Section, parts: readonly Part[]): Block[] {
  return [heading(figures ? `${title}: ${figures}` : title), ...parts.flatMap(partBlocks)];
}

function partBlocks({ kind, text, label, folded, shown }: Part): Block[] {
  if (folded) return [];
  if (kind === "note") return [paragraph(text)];
  if (kind === "warning") return [notice(text)];
  const body = kind === "diff" ? text : bothEnds(shown ?? text, MAX_CHARACTERS, "the trial's folder");
  const quote = body === "" ? [] : [listing(kind === "command" ? `$ ${body}` : body)];
  return label ? [paragraph(label), ...quote] : quote;
}

function sparkline({ tokens, compactions, threshold }: ContextSizes): Block[] {
  if (tokens.length === 0) return [];
  const peak = Math.max(1, ...tokens);
  const bars = tokens.map(
    (size, index) => BARS[Math.round((size / peak) * (BARS.length - 1))] + (compactions.includes(index + 1) ? "|" : ""),
  );
  const key = threshold === null ? "" : `; | is a compaction, due at ${count(threshold)}`;
  return section(`Input at each step, up to ${count(peak)} tokens${key}`, [paragraph(bars.join(""))]);
}
