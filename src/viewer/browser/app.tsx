import { useLayoutEffect, useMemo } from "preact/hooks";
import { plainLine } from "../../text/terminal-text.ts";
import type { PageStart } from "../data/page.ts";
import { filtersOf, useAddress } from "./address.ts";
import { LiveContext, useLive } from "./live.tsx";
import { ReportView } from "./report.tsx";
import type { Stories } from "./stories.ts";
import { TaskView } from "./task-view.tsx";

/** The report, and over it the task that is open. The report stays in place beneath, so it is as it was left. */
export function App({ start, stories }: { start: PageStart; stories: Stories }) {
  const address = useAddress();
  const { data, live } = useLive(start);
  const filters = filtersOf(address);
  const report = useMemo(
    () => <ReportView data={data} filters={filters} stories={stories} />,
    [data, JSON.stringify(filters)],
  );
  useLayoutEffect(() => {
    document.title = plainLine(address.task ? `${address.task} · ${data.title}` : data.title);
  }, [address.task, data.title]);
  return (
    <LiveContext.Provider value={live}>
      <div class="report" inert={address.task !== ""}>
        {report}
      </div>
      {address.task && <TaskView data={data} address={address} stories={stories} />}
    </LiveContext.Provider>
  );
}
