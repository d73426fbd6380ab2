import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { messageOf } from "../../formats/errors.ts";
import { plainLine } from "../../text/terminal-text.ts";
import type { TrialStory } from "../data/trial.ts";
import { currentAddress, replaceAddress } from "./address.ts";
import { Select } from "./select.tsx";
import type { Stories } from "./stories.ts";
import { Story } from "./story.tsx";

/** The section "before the first", which is the summary. */
const TOP = -1;
const NEAR_PIXELS = 40;
const SCROLLED_MS = 150;

/** The section that was reached in each trial, for when it is opened again. */
const reached = new Map<string, number>();

interface Props {
  path: string;
  name: string;
  /** 0 on the left, 1 on the right. */
  side: number;
  section: number | undefined;
  search: string;
  /** How many events a running trial has. The story is read again when this changes. */
  events: number | undefined;
  stories: Stories;
  /** The controls of its header. */
  children: ComponentChildren;
}

/** One trial, which scrolls under a header that says what it is and where the reader is in it. */
export function Pane({ path, name, side, section, search, events, stories, children }: Props) {
  const { story, problem } = useStory(stories, path, events);
  const box = useRef<HTMLDivElement>(null);
  const scrolling = useRef({ timer: 0, atEnd: false });
  const place = section ?? reached.get(path) ?? TOP;
  const elements = () => [...(box.current?.querySelectorAll<HTMLElement>(".section") ?? [])];
  const jumpTo = (index: number) => {
    const element = elements()[index];
    if (element) element.scrollIntoView();
    else box.current?.scrollTo(0, 0);
    element?.querySelector("mark")?.scrollIntoView({ block: "nearest" });
  };
  const remember = () => {
    const { trials, sections } = currentAddress();
    if (!box.current || trials[side] !== path) return;
    const top = box.current.getBoundingClientRect().top + NEAR_PIXELS;
    const index = elements().findLastIndex((element) => element.getBoundingClientRect().top <= top);
    reached.set(path, index);
    replaceAddress({
      sections: trials.map((one, at) => (at === side ? index : (sections[at] ?? reached.get(one) ?? TOP))),
    });
  };
  const onScroll = ({ currentTarget: { scrollTop, clientHeight, scrollHeight } }: { currentTarget: HTMLElement }) => {
    clearTimeout(scrolling.current.timer);
    const atEnd = scrollTop + clientHeight > scrollHeight - NEAR_PIXELS;
    scrolling.current = { timer: setTimeout(remember, SCROLLED_MS), atEnd };
  };
  useLayoutEffect(() => {
    // A running trial opens at its latest step.
    scrolling.current.atEnd = events !== undefined && section === undefined;
    if (story) jumpTo(place);
  }, [story === undefined]);
  useLayoutEffect(() => {
    if (scrolling.current.atEnd && story?.resolved === null) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [story]);

  const body = useMemo(() => story && <Story story={story} search={search} />, [story, search]);
  const titles = [...(story?.findings ?? []), ...(story?.timeline ?? [])].map(({ title }) => plainLine(title));
  return (
    <article class="pane" aria-label={name}>
      <header>
        <h2>{name}</h2>
        {children}
        <Select
          label="Go to"
          value={String(place)}
          onChoose={(index) => jumpTo(Number(index))}
          options={["Summary", ...titles].map((title, index) => [String(index + TOP), title])}
        />
      </header>
      <div class="scroller" ref={box} onScroll={onScroll}>
        {problem && (
          <p class="notice" role="alert">
            {plainLine(problem)}
          </p>
        )}
        {body}
      </div>
    </article>
  );
}

function useStory(stories: Stories, path: string, events: number | undefined) {
  const [state, setState] = useState<{ story?: TrialStory; problem?: string }>({});
  const reads = useRef({ begun: 0, shown: 0 });
  useLayoutEffect(() => {
    const read = ++reads.current.begun;
    const show = (changes: typeof state) => {
      if (read < reads.current.shown) return;
      reads.current.shown = read;
      setState(({ story }) => ({ story, ...changes }));
    };
    stories.read(path).then(
      (story) => show({ story }),
      (error) => show({ problem: messageOf(error) }),
    );
  }, [stories, path, events]);
  return state;
}
