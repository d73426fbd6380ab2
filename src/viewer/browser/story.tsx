import { useContext, useState } from "preact/hooks";
import { counted } from "../../text/figures.ts";
import { plain, plainLine } from "../../text/terminal-text.ts";
import { patternOf } from "../data/search.ts";
import type { Part, Section, TrialStory } from "../data/trial.ts";
import { contextFigure } from "../figures/context.ts";
import type { Paper } from "../figures/drawing.ts";
import { Figure } from "./figure.tsx";
import { Printing } from "./printing.ts";
import { verdictOf } from "./tasks.ts";

/** How many lines of a long text are shown until the reader asks for the rest. */
const LINES = { step: 24, other: 120, printed: 400 };
const LINE_CHARACTERS = 120;
const MAX_MARKS = 200;

const drawContext = ({ context, title, warnings }: TrialStory, paper: Paper) =>
  contextFigure([{ name: null, trials: [context] }], [`${title}.`, ...warnings], paper);

export function Story({ story, search }: { story: TrialStory; search: string }) {
  const { warnings, resolved, cause, summary, findings, timeline } = story;
  const pattern = search.trim() === "" ? null : patternOf(search);
  return (
    <div class="story">
      {warnings.map((warning) => (
        <p class="notice" key={warning}>
          {plainLine(warning)}
        </p>
      ))}
      {resolved === null ? (
        <p class="verdict missing">not finished</p>
      ) : (
        <p class={`verdict ${resolved ? "resolved" : "unresolved"}`}>{verdictOf(cause)}</p>
      )}
      {summary.map((line) => (
        <p key={line}>{plainLine(line)}</p>
      ))}
      {findings.map((section) => (
        <SectionView key={section.kind} {...{ section, pattern }} />
      ))}
      <Figure name="context" data={story} draw={drawContext} />
      {timeline.map((section, index) => (
        <SectionView key={index} {...{ section, pattern }} />
      ))}
    </div>
  );
}

function SectionView({ section, pattern }: { section: Section; pattern: RegExp | null }) {
  const { kind, title, figures, parts } = section;
  const onScreen = kind === "step" ? LINES.step : LINES.other;
  const lines = useContext(Printing) ? LINES.printed : onScreen;
  return (
    <section class={`section ${kind}`}>
      <h3>
        {plainLine(title)} {figures && <small>{figures}</small>}
      </h3>
      {parts.map((part, at) => (
        <PartView key={at} {...{ part, pattern, lines }} />
      ))}
    </section>
  );
}

interface Props {
  part: Part;
  /** What the reader searched for. A text that holds it is shown whole. */
  pattern: RegExp | null;
  lines: number;
}

function PartView(props: Props) {
  const { kind, text, label, folded, shown } = props.part;
  if (kind === "note" || kind === "warning") return <p class={kind === "note" ? "hint" : "notice"}>{plain(text)}</p>;
  if (folded) return <Fold {...props} label={label ?? ""} />;
  return (
    <>
      {label && <p class="caption">{plainLine(label) + (shown === undefined ? "" : ". What the model saw:")}</p>}
      {(shown ?? text) !== "" && <Quote {...props} part={{ kind, text: shown ?? text }} />}
      {shown !== undefined && <Fold {...props} label="The whole output" />}
    </>
  );
}

function Fold({ label, ...props }: Props & { label: string }) {
  const [open, setOpen] = useState(props.pattern?.test(props.part.text) ?? false);
  return (
    <details open={open} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>{plainLine(label)}</summary>
      {open && <Quote {...props} lines={LINES.printed} />}
    </details>
  );
}

function Quote({ part: { kind, text }, pattern, lines }: Props) {
  const [whole, setWhole] = useState(false);
  const [head, hidden, tail] = split(text.trimEnd(), lines);
  const show = (piece: string) =>
    kind === "diff" || kind === "state" ? colouredLines(plain(piece), kind) : marked(piece, pattern);
  if (whole || hidden === "" || pattern?.test(text)) return <pre class={kind}>{show(head + hidden + tail)}</pre>;
  return (
    <pre class={kind}>
      {show(head)}
      <button type="button" class="more" onClick={() => setWhole(true)}>
        Show {counted(hidden.length, "more character")}
      </button>
      {show(tail)}
    </pre>
  );
}

/** The two ends of a text, which together take about `lines`, and what lies between them. */
function split(text: string, lines: number): [head: string, hidden: string, tail: string] {
  const [half, most] = [lines / 2, (lines / 2) * LINE_CHARACTERS];
  const head = text.slice(0, most).split(/^/m).slice(0, half).join("");
  const tail = text.slice(-most).split(/^/m).slice(-half).join("");
  const hidden = text.slice(head.length, Math.max(head.length, text.length - tail.length));
  return hidden.length < 2 * LINE_CHARACTERS ? [text, "", ""] : [head, hidden, tail];
}

function marked(text: string, pattern: RegExp | null) {
  if (!pattern) return plain(text);
  const pieces = text.split(new RegExp(`(${pattern.source})`, pattern.flags));
  const first = pieces
    .slice(0, 2 * MAX_MARKS)
    .map((piece, at) => (at % 2 ? <mark key={at}>{plain(piece)}</mark> : plain(piece)));
  return [...first, plain(pieces.slice(2 * MAX_MARKS).join(""))];
}

function colouredLines(text: string, kind: "diff" | "state") {
  return text.split(/^/m).map((line, at) => (
    <span key={at} class={kind === "diff" ? diffClass(line) : stateClass(line)}>
      {line}
    </span>
  ));
}

function diffClass(line: string): string | undefined {
  if (/^(diff --git |@@|--- [a/"]|\+\+\+ [b/"])/.test(line)) return "heading";
  if (line.startsWith("+")) return "added";
  return line.startsWith("-") ? "removed" : undefined;
}

function stateClass(line: string): string | undefined {
  return line.includes("[stale]") ? "stale" : undefined;
}
