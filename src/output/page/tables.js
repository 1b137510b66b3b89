// The sortable tables.
import { hasDurations, series, slowestFaults, sumBy } from "./data.js";
import { inRange } from "./range.js";
import { byId, element, showCount, showTime } from "./text.js";

const FIRST_ROWS = 12;

const nameColumn = (key, title, className = "") => ({
  key,
  title,
  className: `name ${className}`,
  show: (name) => name ?? "–",
});
const figureColumn = (key, title, show, className = "") => ({
  key,
  title,
  className: `figure ${className}`,
  show,
  isFigure: true,
});

const FIGURE_COLUMNS = [
  figureColumn("faults", "Faults", showCount),
  figureColumn("major", "Major", showCount, "optional"),
  figureColumn("stall", "Stall", showTime),
  figureColumn("slowest", "Slowest", showTime, "optional"),
];

function summedRows({ cells, keys }) {
  return sumBy(inRange(cells), "id").map((row) => ({
    ...row,
    first: keys[row.id][0],
    second: keys[row.id][1],
    stall: row.slowest === null ? null : row.stall,
  }));
}

const TABLES = [
  {
    id: "code",
    columns: [
      nameColumn("first", "Function", "wide"),
      nameColumn("second", "Object"),
      ...FIGURE_COLUMNS,
    ],
    rows: () => summedRows(series.code),
    order: hasDurations ? "stall" : "faults",
  },
  {
    id: "memory",
    columns: [
      nameColumn("first", "Region", "wide"),
      nameColumn("second", "Variable or section"),
      ...FIGURE_COLUMNS,
    ],
    rows: () => summedRows(series.memory),
    order: hasDurations ? "stall" : "faults",
  },
  {
    id: "slowest",
    columns: [
      figureColumn("duration", "Took", showTime),
      figureColumn("time", "At", (ns) => showTime(ns, 4), "optional"),
      nameColumn("code", "Function"),
      nameColumn("memory", "Memory"),
      nameColumn("kind", "Kind", "word optional"),
    ],
    rows: () =>
      inRange(slowestFaults).map((fault) => ({
        ...fault,
        memory: [fault.region, fault.variable].filter(Boolean).join(" ") || null,
        detail: `${fault.thread}, asleep for ${showTime(fault.blocked)}`,
      })),
    order: "duration",
    empty: `None of the trace's ${showCount(slowestFaults.length)} slowest is in this range.`,
  },
].map((table) => ({ ...table, descending: true, limit: FIRST_ROWS }));

function headerCell(table, column) {
  const button = element("button", "sort", column.title);
  const cell = element("th", column.className.replace("name", ""), button);
  if (table.order === column.key) {
    cell.setAttribute("aria-sort", table.descending ? "descending" : "ascending");
  }
  button.onclick = () => {
    table.descending = table.order === column.key ? !table.descending : Boolean(column.isFigure);
    table.order = column.key;
    drawTable(table);
    byId(table.id).querySelector("[aria-sort] button").focus();
  };
  return cell;
}

function bodyRow(table, row) {
  return element(
    "tr",
    "",
    ...table.columns.map(({ key, className, show, isFigure }) => {
      const cell = element("td", className, show(row[key]));
      cell.title = (isFigure ? row.detail : row[key]) ?? "";
      return cell;
    }),
  );
}

function drawTable(table) {
  const { order, descending } = table;
  // What is unknown goes last either way.
  const rows = table
    .rows()
    .sort(
      (a, b) =>
        (a[order] === null) - (b[order] === null) ||
        ((a[order] > b[order]) - (a[order] < b[order])) * (descending ? -1 : 1),
    );
  const more = element("button", "more", `Show more of ${showCount(rows.length)}`);
  more.onclick = () => {
    table.limit *= 4;
    drawTable(table);
    byId(table.id).querySelector(".more")?.focus();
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
  if (!rows.length) byId(table.id).append(element("p", "absent", table.empty ?? "No faults."));
}

export function drawTables() {
  byId("slowest-section").hidden = !hasDurations;
  TABLES.forEach(drawTable);
}
