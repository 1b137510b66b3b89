// The sortable tables.
import {
  causeName,
  data,
  describeCause,
  hasDurations,
  series,
  slowestFaults,
  sumBy,
  sumOf,
} from "./data.js";
import { inRange } from "./range.js";
import { byId, element, focusOn, showCount, showShare, showSize, showTime } from "./text.js";

const FIRST_ROWS = 12;

/** @type {(key: string, title: string, className?: string, missing?: string) => Column} */
const nameColumn = (key, title, className = "", missing = "–") => ({
  key,
  title,
  className: `name ${className}`,
  isFigure: false,
  show: (name) => (name === null ? element("span", "quiet", missing) : `${name}`),
});
/**
 * @param {string} key
 * @param {string} title
 * @param {(value: number | null) => string | Node} show
 * @returns {Column}
 */
const figureColumn = (key, title, show, className = "") => ({
  key,
  title,
  className: `figure ${className}`,
  show: (value) => show(/** @type {number | null} */ (value)),
  isFigure: true,
});

// The column, unless it would be empty.
/** @type {(rows: Row[], column: Column) => Column[]} */
const ifAny = (rows, column) => (rows.some((row) => row[column.key]) ? [column] : []);

/** @type {(share: number | null) => string | Node} */
function shareBar(share) {
  if (share === null) return "?";
  const bar = element("div", "meter", showShare(share, 1));
  bar.style.backgroundSize = `${100 * share}%`;
  return bar;
}

// As in a report, a sum of which over a tenth is in doubt is only a bound.
/** @type {(row: Sum) => Row} */
function bytesOf({ bytes, doubtful }) {
  if (doubtful === Infinity) return { bytes: null };
  return doubtful > bytes / 10 ? { bytes: bytes + doubtful, bound: "≤" } : { bytes };
}

/** @type {(bytes: Value) => string} */
const showBytes = (bytes) => (bytes === null ? "?" : showSize(Number(bytes)));
/** @type {Column} */
const BYTES_COLUMN = {
  ...figureColumn("bytes", "Bytes", showBytes, "optional"),
  show: (bytes, row) => `${row.bound ?? ""}${showBytes(bytes)}`,
};

const MAIN_FIGURE = hasDurations ? "stall" : "faults";
const FIGURE_COLUMNS = [
  figureColumn("faults", "Faults", showCount),
  figureColumn("major", "Major", showCount, "optional"),
  figureColumn("stall", "Stall", showTime),
  figureColumn("slowest", "Slowest", showTime, "optional"),
  BYTES_COLUMN,
  figureColumn("share", `Share of ${MAIN_FIGURE}`, shareBar, "share optional"),
];

// A fault whose completion was seen has a type.
/** @type {(row: Sum) => boolean} */
const hasTypes = (row) => data.major !== null && (!data.totals.unknown || row.slowest !== null);

/** @type {(series: Series<Row, Cell>) => Row[]} */
function summedRows({ cells, keys }) {
  const sums = sumBy(inRange(cells), "id");
  const whole = sumOf(sums, MAIN_FIGURE) || 1;
  return sums.map((row) => ({
    ...row,
    ...keys[row.id],
    ...bytesOf(row),
    major: row.major || (hasTypes(row) ? 0 : null),
    stall: row.slowest === null ? null : row.stall,
    share: hasDurations && row.slowest === null ? null : row[MAIN_FIGURE] / whole,
  }));
}

/** @type {() => Row[]} */
function causeRows() {
  return sumBy(inRange(series.slow.cells), "id").map((row) => {
    const { cause, holder } = series.slow.keys[row.id];
    return { ...row, cause: causeName(cause), holder, detail: describeCause(cause, holder) };
  });
}

/** @type {(ns: number, isWhole: number) => string} */
const showDelay = (ns, isWhole) => `${isWhole ? "" : "at least "}${showTime(ns)}`;

/** @type {(fault: (typeof slowestFaults)[number]) => Row} */
function slowestRow(fault) {
  const details = [
    `${fault.thread}, asleep for ${showTime(fault.blocked)}`,
    describeCause(fault.cause, fault.holder),
    fault.runqueue && `${showDelay(fault.runqueue, fault.runqueueIsWhole)} waiting for a CPU`,
    fault.throttled && `then throttled for ${showDelay(fault.throttled, fault.throttledIsWhole)}`,
  ];
  return {
    ...fault,
    memory: [fault.region, fault.variable].filter(Boolean).join(" ") || null,
    cause: causeName(fault.cause),
    detail: details.filter(Boolean).join("\n"),
  };
}

/** @type {Table[]} */
const TABLES = [
  {
    id: "code",
    columns: [
      nameColumn("name", "Function", "", "(no name)"),
      ...ifAny(series.code.keys, nameColumn("line", "Line", "line")),
      ...ifAny(series.code.keys, nameColumn("faulted", "Faulted in", "optional")),
      nameColumn("object", "Object", series.code.keys.some((key) => key.line) ? "optional" : ""),
      ...FIGURE_COLUMNS,
    ],
    rows: () => summedRows(series.code),
    order: MAIN_FIGURE,
  },
  {
    id: "allocations",
    columns: [
      nameColumn("name", "Allocated in", "", "(no name)"),
      ...ifAny(series.allocations.keys, nameColumn("line", "Line", "line")),
      figureColumn("size", "Largest", showBytes, "optional"),
      ...FIGURE_COLUMNS,
    ],
    rows: () => summedRows(series.allocations),
    order: MAIN_FIGURE,
  },
  {
    id: "memory",
    columns: [
      nameColumn("name", "Region", "wide", "(not known)"),
      nameColumn("variable", "Variable/section"),
      ...FIGURE_COLUMNS,
    ],
    rows: () => summedRows(series.memory),
    order: MAIN_FIGURE,
  },
  {
    id: "causes",
    columns: [
      nameColumn("cause", "Cause", "cause"),
      nameColumn("holder", "Held by"),
      figureColumn("faults", "Faults", showCount, "optional"),
      figureColumn("stall", "Stall", showTime, "optional"),
      figureColumn("slowest", "Slowest", showTime),
    ],
    rows: causeRows,
    order: "slowest",
    empty: data.causes
      ? "No fault in this range took 50 µs or more."
      : "Causes weren't sought in this input.",
  },
  {
    id: "slowest",
    columns: [
      figureColumn("duration", "Took", showTime),
      figureColumn("time", "At", (ns) => showTime(ns, 4), "optional"),
      ...ifAny(slowestFaults, nameColumn("caller", "Caller", "caller optional")),
      nameColumn("code", "Function"),
      nameColumn("memory", "Memory"),
      nameColumn("kind", "Kind", "word optional"),
      ...(data.causes
        ? [nameColumn("cause", "Cause", "cause"), nameColumn("holder", "Held by", "optional")]
        : []),
    ],
    rows: () => inRange(slowestFaults).map(slowestRow),
    order: "duration",
    empty: `None of the trace's ${showCount(slowestFaults.length)} slowest is in this range.`,
  },
].map((table) => ({ empty: "No faults.", ...table, descending: true, limit: FIRST_ROWS }));

/** @type {(table: Table, column: Column) => HTMLElement} */
function headerCell(table, column) {
  const button = element("button", "sort", column.title);
  const cell = element("th", column.className.replace("name", ""), button);
  if (table.order === column.key) {
    cell.setAttribute("aria-sort", table.descending ? "descending" : "ascending");
  }
  button.onclick = () => {
    table.descending = table.order === column.key ? !table.descending : column.isFigure;
    table.order = column.key;
    drawTable(table);
    focusOn(table.id, "[aria-sort] button");
  };
  return cell;
}

/** @type {(table: Table, row: Row) => HTMLElement} */
function bodyRow(table, row) {
  return element(
    "tr",
    "",
    ...table.columns.map(({ key, className, show, isFigure }) => {
      const cell = element("td", className, show(row[key] ?? null, row));
      cell.title = `${(isFigure || key === "cause" ? row.detail : row[key]) ?? ""}`;
      return cell;
    }),
  );
}

// What is unknown goes last either way.
/** @type {(a: Value, b: Value, descending: boolean) => number} */
function compareValues(a, b, descending) {
  if (a === null || b === null) return Number(a === null) - Number(b === null);
  return (Number(a > b) - Number(a < b)) * (descending ? -1 : 1);
}

/** @type {(table: Table) => void} */
function drawTable(table) {
  const { order, descending } = table;
  const rows = table
    .rows()
    .sort((a, b) => compareValues(a[order] ?? null, b[order] ?? null, descending));
  const more = element("button", "more", `Show more of ${showCount(rows.length)}`);
  more.onclick = () => {
    table.limit *= 4;
    drawTable(table);
    focusOn(table.id, ".more");
  };
  byId(table.id).replaceChildren(
    element(
      "table",
      "",
      element(
        "thead",
        "",
        element("tr", "", ...table.columns.map((one) => headerCell(table, one))),
      ),
      element("tbody", "", ...rows.slice(0, table.limit).map((row) => bodyRow(table, row))),
    ),
  );
  if (rows.length > table.limit) byId(table.id).append(more);
  if (!rows.length) byId(table.id).append(element("p", "absent", table.empty));
}

export function drawTables() {
  byId("causes-section").hidden = byId("slowest-section").hidden = !hasDurations;
  byId("allocations-section").hidden = !series.allocations.cells.length;
  TABLES.forEach(drawTable);
}
