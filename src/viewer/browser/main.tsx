/*! This page includes Preact: MIT licence, copyright Jason Miller. */
// The page, as it runs in a browser. Text enters it only as text: nothing here sets `innerHTML`.
import { render } from "preact";
import type { PageStart } from "../data/page.ts";
import { App } from "./app.tsx";
import { Printing } from "./printing.ts";
import { packedStories, servedStories } from "./stories.ts";
import "./styles/base.css";
import "./styles/table.css";
import "./styles/figure.css";
import "./styles/report.css";
import "./styles/task.css";
import "./styles/print.css";

const start: PageStart = JSON.parse(document.getElementById("start")?.textContent ?? "");
const stories = "live" in start ? servedStories : packedStories(start.packs);

function show(printing: boolean): void {
  const page = (
    <Printing.Provider value={printing}>
      <App start={start} stories={stories} />
    </Printing.Provider>
  );
  render(page, document.getElementById("app") as HTMLElement);
}

show(false);
addEventListener("beforeprint", () => show(true));
addEventListener("afterprint", () => show(false));
matchMedia("print").addEventListener("change", ({ matches }) => show(matches));
