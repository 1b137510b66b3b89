// Unpacks what page_data.c wrote.
import { byId } from "./text.js";

/** @type {PageData} */
export const data = JSON.parse(byId("data").textContent);

/** @type {(index: number) => string | null} */
const nameOf = (index) => data.names[index];
/** @type {(oneMore: number) => number | null} */
const unlessZero = (oneMore) => (oneMore ? oneMore - 1 : null);
/** @type {(number: number) => number} */
const stepOf = (number) => (number % 2 ? -(number + 1) / 2 : number / 2);
/** @type {(comm: number, number: number) => string} */
const threadName = (comm, number) => `${nameOf(comm) ?? "?"}/${unlessZero(number) ?? "?"}`;

// `make` takes as many numbers as it has parameters.
/** @type {<Item>(numbers: number[], make: (...numbers: number[]) => Item) => Item[]} */
function unflatten(numbers, make) {
  const items = [];
  for (let at = 0; at < numbers.length; at += make.length) {
    items.push(make(...numbers.slice(at, at + make.length)));
  }
  return items;
}

/**
 * @template Key
 * @template {Cell} Item
 * @param {PackedSeries} series
 * @param {Key[]} keys
 * @param {(...numbers: number[]) => Item} makeCell
 * @returns {Series<Key, Item>}
 */
function readSeries(series, keys, makeCell) {
  const binLength = 2 ** series.shift;
  const cells = unflatten(series.cells, makeCell);
  let bin = 0;
  for (const cell of cells) {
    bin += stepOf(cell.time);
    cell.time = bin * binLength;
  }
  return { binLength, keys, cells };
}

/**
 * @param {PackedSeries} series
 * @param {string} others
 * @param {(...numbers: number[]) => Row} makeKey
 * @returns {Series<Row, Cell>}
 */
function readTable(series, others, makeKey) {
  return readSeries(
    series,
    [{ name: others }, ...unflatten(series.keys, makeKey)],
    (time, id, faults, major, stall, slowest, bytes, doubtful) => ({
      time,
      id,
      faults,
      major,
      stall,
      slowest: unlessZero(slowest),
      bytes,
      doubtful: unlessZero(doubtful) ?? Infinity,
    }),
  );
}

/** @type {() => Series<{ name: string, rowBytes: number }, MapCell>} */
function readMap() {
  const bands = unflatten(data.map.keys, (name, shift) => ({
    name: nameOf(name) ?? "?",
    rowBytes: data.page_size * 2 ** shift,
  }));
  const rows = bands.map(() => 0);
  return readSeries(
    data.map,
    bands,
    (time, id, faults, kind, slowest, step, code, variable, cause) => {
      rows[id] += stepOf(step);
      return {
        time,
        id,
        faults,
        kind,
        slowest: unlessZero(slowest),
        row: rows[id],
        code: nameOf(code),
        variable: nameOf(variable),
        cause,
        // Not 0, or the engine would rebuild every cell when it is first given a fraction.
        x: NaN,
        y: NaN,
      };
    },
  );
}

/** @type {<Key>(series: PackedSeries, keys: Key[]) => Series<Key, KindCell>} */
function readKinds(series, keys) {
  return readSeries(series, keys, (time, id, faults, kind, major, stall) => ({
    time,
    id,
    faults,
    kind,
    major,
    stall,
  }));
}

export const FRAME_TYPES = { user: 0, kernel: 1, command: 2 };

export const series = {
  map: readMap(),
  code: readTable(data.code, "(all other code)", (caller, line, faulted, object) => ({
    name: nameOf(caller || faulted),
    line: nameOf(line),
    faulted: caller && caller !== faulted ? (nameOf(faulted) ?? "(no name)") : null,
    object: nameOf(object),
  })),
  allocations: readTable(data.allocations, "(all other allocations)", (caller, line, size) => ({
    name: nameOf(caller),
    line: nameOf(line),
    size: size || null,
  })),
  memory: readTable(data.memory, "(all other memory)", (region, variable) => ({
    name: nameOf(region),
    variable: nameOf(variable),
  })),
  threads: readKinds(data.threads, ["other threads", ...unflatten(data.threads.keys, threadName)]),
  slow: readSeries(
    data.slow,
    [
      { cause: 0, holder: "(all others)" },
      ...unflatten(data.slow.keys, (holder, cause) => ({ cause, holder: nameOf(holder) })),
    ],
    (time, id, faults, stall, slowest) => ({
      time,
      id,
      faults,
      stall,
      slowest: unlessZero(slowest),
    }),
  ),
  // Its ids are buckets.
  latency: readKinds(data.latency, []),
  flames: readSeries(
    data.flames,
    [
      { parent: null, name: "all", type: FRAME_TYPES.command },
      ...unflatten(data.flames.keys, (parent, name, type) => ({
        parent,
        name: nameOf(name) ?? "?",
        type,
      })),
    ],
    (time, id, faults, stall) => ({ time, id, faults, stall }),
  ),
};

export const slowestFaults = unflatten(
  data.slowest,
  (
    time,
    duration,
    blocked,
    kind,
    comm,
    thread,
    region,
    code,
    variable,
    cause,
    holder,
    runqueue,
    runqueueIsWhole,
    throttled,
    throttledIsWhole,
    caller,
    line,
  ) => ({
    time,
    duration,
    blocked: unlessZero(blocked),
    kind: data.kinds[kind],
    thread: threadName(comm, thread),
    region: nameOf(region),
    code: nameOf(code),
    variable: nameOf(variable),
    cause,
    holder: nameOf(holder),
    runqueue,
    runqueueIsWhole,
    throttled,
    throttledIsWhole,
    caller: [nameOf(caller), nameOf(line)].filter(Boolean).join(" at ") || null,
  }),
);

export const hasDurations = slowestFaults.length > 0;
export const hasTimes = data.span_ns !== null;

/** @type {(cause: number) => string | null} */
export const causeName = (cause) => data.causes?.[cause].name ?? null;

/** @type {(cause: number, holder?: string | null) => string | null} */
export function describeCause(cause, holder = null) {
  const held = holder ? `, held by ${holder}` : "";
  return cause ? `${causeName(cause)}: ${data.causes?.[cause].meaning}${held}` : null;
}

// Where a latency bucket begins.
/** @type {(bucket: number) => number} */
export function bucketStart(bucket) {
  return [1, 1.5, 2, 3, 5, 7][bucket % 6] * 10 ** Math.floor(bucket / 6);
}

// Sums cells into one row for each value of `key`, with the most faults first.
/** @type {<Key extends string>(cells: (Cell & Record<Key, number>)[], key: Key) => Sum[]} */
export function sumBy(cells, key) {
  /** @type {Map<number, Sum>} */
  const rows = new Map();
  for (const cell of cells) {
    const id = cell[key];
    const row = rows.get(id) ?? {
      id,
      faults: 0,
      major: 0,
      stall: 0,
      slowest: null,
      bytes: 0,
      doubtful: 0,
    };
    rows.set(id, row);
    row.faults += cell.faults;
    row.major += cell.major ?? 0;
    row.stall += cell.stall ?? 0;
    row.bytes += cell.bytes ?? 0;
    row.doubtful += cell.doubtful ?? 0;
    if ((cell.slowest ?? -1) > (row.slowest ?? -1)) row.slowest = cell.slowest ?? null;
  }
  return [...rows.values()].sort((a, b) => b.faults - a.faults);
}

/** @type {<Key extends string>(rows: { [key in Key]?: number }[], figure: Key) => number} */
export const sumOf = (rows, figure) => rows.reduce((sum, row) => sum + (row[figure] ?? 0), 0);
