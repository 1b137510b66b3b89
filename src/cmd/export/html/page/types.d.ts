// The types that the page's modules share. `make check-style` checks them with tsc.

/** As page_data.c wrote it: records as runs of numbers, with names as places in `names`. */
interface PackedSeries {
  shift: number;
  keys: number[];
  cells: number[];
}

interface Finding {
  title: string;
  faults: number;
  stall_ns: number | null;
  evidence: string;
  advice: string | null;
  fix: string | null;
}

interface PageData {
  command: string | null;
  host: string | null;
  kernel: string | null;
  arch: string | null;
  version: string;
  began_ms: number | null;
  span_ns: number | null;
  minor: number | null;
  major: number | null;
  page_size: number;
  without_stack: number;
  totals: Record<"faults" | "unfinished" | "unknown" | "matched", number> &
    Record<"stall_ns" | "lost" | "untraced", number | null>;
  coverage: string;
  unchecked: string | null;
  findings: Finding[];
  remarks: string[];
  kinds: string[];
  causes: Record<"name" | "meaning", string | null>[] | null;
  names: (string | null)[];
  slowest: number[];
  map: PackedSeries;
  threads: PackedSeries;
  latency: PackedSeries;
  code: PackedSeries;
  allocations: PackedSeries;
  memory: PackedSeries;
  slow: PackedSeries;
  flames: PackedSeries;
}

/** Times are in nanoseconds since the trace began. */
interface Span {
  from: number;
  to: number;
}

/** The faults of one key in one bin of time. */
interface Cell {
  time: number;
  id: number;
  faults: number;
  major?: number;
  stall?: number;
  slowest?: number | null;
  bytes?: number;
  /** The bytes that may have come in besides. */
  doubtful?: number;
}

interface KindCell extends Cell {
  kind: number;
}

interface MapCell extends KindCell {
  slowest: number | null;
  row: number;
  code: string | null;
  variable: string | null;
  cause: number;
  x: number;
  y: number;
}

interface Series<Key, Item extends Cell> {
  binLength: number;
  keys: Key[];
  cells: Item[];
}

type Weight = "faults" | "stall";

interface Sum extends Record<Weight, number> {
  id: number;
  major: number;
  slowest: number | null;
  bytes: number;
  doubtful: number;
}

/** One band of the map, or all the small ones together. */
interface Lane {
  id: number;
  name: string;
  bands: Sum[];
  faults: number;
  cells: MapCell[];
  top: number;
  height: number;
  rowHeight: number;
}

interface Plot extends Span {
  pen: CanvasRenderingContext2D;
  width: number;
  height: number;
  x: (time: number) => number;
}

interface Columns {
  cells: KindCell[][];
  length: number;
  most: number;
}

interface Flame extends Record<Weight, number> {
  name: string;
  type: number;
  parent: Flame | null;
  children: Flame[];
  depth: number;
  left: number;
  button: HTMLButtonElement | null;
}

type Value = string | number | null;
type Row = Record<string, Value>;

interface Column {
  key: string;
  title: string;
  className: string;
  isFigure: boolean;
  show: (value: Value, row: Row) => string | Node;
}

interface Table {
  id: string;
  columns: Column[];
  rows: () => Row[];
  order: string;
  descending: boolean;
  limit: number;
  empty: string;
}

/** A false one is left out. */
type TipLine = string | false | null;
