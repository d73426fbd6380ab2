import type { ComponentChildren } from "preact";
import { useContext, useState } from "preact/hooks";
import type { Block, Table } from "../../report/document.ts";
import { plain, plainLine } from "../../text/terminal-text.ts";
import { inPieces, Printing } from "./printing.ts";

type Cells = Pick<Table, "header" | "rows" | "labels">;
type Direction = "ascending" | "descending";

/** With more arms than this, each gets a row of the details, not a column. */
const MAX_ARMS_ACROSS = 5;
/** In characters: the figures that fit across a sheet of paper, and the longest cell that stays on one line. */
const WIDTH = { printed: 70, unbroken: 24 };

/** The report's own blocks, as every other format has them. */
export function Blocks({ blocks }: { blocks: readonly Block[] }) {
  return blocks.map((block) => {
    if (block.kind === "table") {
      return (
        <TableView table={block.armsAcross && block.header.length > MAX_ARMS_ACROSS + 1 ? turned(block) : block} />
      );
    }
    const Tag = ({ title: "h1", heading: "h2", notice: "p", paragraph: "p", listing: "pre" } as const)[block.kind];
    return <Tag class={block.kind}>{plain(block.text)}</Tag>;
  });
}

function turned({ header, rows }: Cells): Cells {
  const [first = [], ...rest] = header.map((name, column) => [name, ...rows.map((row) => row[column] ?? "")]);
  return { header: ["Arm", ...first.slice(1)], rows: rest, labels: 1 };
}

interface Props {
  table: Cells;
  /** Where a cell leads, by its place in `table`. */
  link?(row: number, column: number): string | undefined;
  onFollow?(): void;
}

/** Sorts by any column. On a phone the other labels move under the first, which leaves room for the figures. */
export function TableView({ table: { header, rows, labels }, link, onFollow }: Props) {
  const [sort, setSort] = useState<{ column: number; direction: Direction } | null>(null);
  const numbered = rows.map((cells, row) => ({ cells, row }));
  const sorted = sort ? numbered.toSorted((a, b) => compare(a.cells, b.cells, sort, labels)) : numbered;
  const columns = [...header.keys()];
  const widths = columns.map((column) => Math.max(...rows.map((cells) => cells[column]?.length ?? 0)));
  const widest = Math.min(WIDTH.unbroken, Math.max(1, ...widths.slice(labels)));
  const pieces = inPieces(
    columns.slice(labels),
    useContext(Printing) ? Math.floor(WIDTH.printed / widest) : header.length,
  );
  const classOf = (column: number) => {
    if (column < labels) return column > 0 ? "label" : undefined;
    return (widths[column] ?? 0) > WIDTH.unbroken ? "long" : "figure";
  };
  const sortBy = (column: number) => {
    const order: Direction[] = column < labels ? ["ascending", "descending"] : ["descending", "ascending"];
    const direction = order[sort?.column === column ? order.indexOf(sort.direction) + 1 : 0];
    setSort(direction ? { column, direction } : null);
  };
  const content = (cells: string[], row: number, column: number) => {
    const [text, href] = [plainLine(cells[column] ?? ""), link?.(row, column)];
    return href ? (
      <a href={href} onClick={onFollow} aria-label={column > 0 ? `${text}: ${header[column]}, ${cells[0]}` : undefined}>
        {text}
      </a>
    ) : (
      text
    );
  };
  return pieces.map((figures, piece) => {
    const others = [...(piece === 0 ? columns.slice(1, labels) : []), ...figures];
    return (
      <div class="scrolls" key={piece}>
        <table>
          <thead>
            <tr>
              {[0, ...others].map((column) => (
                <SortHeader
                  key={column}
                  class={classOf(column)}
                  onSort={() => sortBy(column)}
                  direction={sort?.column === column ? sort.direction : undefined}
                >
                  {plainLine(header[column] ?? "")}
                </SortHeader>
              ))}
            </tr>
          </thead>
          <tbody>
            {sorted.map(({ cells, row }) => (
              <tr key={row}>
                <th scope="row" data-labels={labelsOf(header, cells.slice(0, labels))}>
                  {content(cells, row, 0)}
                </th>
                {others.map((column) => (
                  <td key={column} class={classOf(column)}>
                    {content(cells, row, column)}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    );
  });
}

export function SortHeader(props: {
  class?: string;
  direction?: Direction;
  onSort(): void;
  children: ComponentChildren;
}) {
  return (
    <th scope="col" class={props.class} aria-sort={props.direction}>
      {useContext(Printing) ? (
        <span>{props.children}</span>
      ) : (
        <button type="button" onClick={props.onSort}>
          {props.children}
        </button>
      )}
    </th>
  );
}

function labelsOf(header: readonly string[], cells: readonly string[]): string {
  return cells
    .flatMap((cell, column) => (column > 0 && cell ? plainLine(`${header[column]}: ${cell}`) : []))
    .join("\n");
}

/** Cells with no number come last, whichever the direction. */
function compare(
  a: string[],
  b: string[],
  { column, direction }: { column: number; direction: Direction },
  labels: number,
) {
  const [left = "", right = ""] = [a[column], b[column]];
  const sign = direction === "ascending" ? 1 : -1;
  const [x, y] = column < labels ? [] : [numberIn(left), numberIn(right)];
  if (x !== undefined && y !== undefined) return sign * (x - y);
  return Number(x === undefined) - Number(y === undefined) || sign * left.localeCompare(right, "en", { numeric: true });
}

/** The number that a cell starts with, as in `$1,200.50`, `<0.0001` or `73.3–88.3%`; for `82/100`, the share. */
function numberIn(cell: string): number | undefined {
  const [, first, whole = "1"] = /^[$<+]?(-?[\d.]+)(?:\/(\d+))?(?![\da-z])/.exec(cell.replaceAll(",", "")) ?? [];
  return first === undefined ? undefined : Number(first) / Number(whole);
}
