// Where each region's band goes on the map, and each page within its band.
import { series, sumBy, sumOf } from "./data.js";

const MIN_LANES = 5;
const MAX_LANES = 12;
const LEAST_SHARE = 0.005;
const LANES_HEIGHT = 440;
const ENLARGED_HEIGHT = 420;
const LEAST_HEIGHT = 21;
const LANE_PADDING = 4;

// Pages keep their distances, but a gulf between mappings shrinks, or it would be all there is.
// Sets each cell's `y` in rows, from `first` on, and gives the row after the band's last.
/** @type {(cells: MapCell[], first: number) => number} */
function placeRows(cells, first) {
  const rows = Float64Array.from(new Set(cells.map(({ row }) => row))).sort();
  const gaps = rows.map((row, index) => (index ? row - rows[index - 1] : 0));
  const widest = Math.max(8 * gaps.slice().sort()[gaps.length >> 1], rows.length / 20, 16);
  /** @type {Map<number, number>} */
  const places = new Map();
  let place = first;
  for (const [index, gap] of gaps.entries()) {
    const isGulf = gap > widest * 4 || gap > 2 ** 16;
    place += isGulf ? Math.min(16 + rows.length / 20, widest) : gap;
    places.set(rows[index], place);
  }
  for (const cell of cells) cell.y = places.get(cell.row) ?? first;
  return place + 1;
}

/** @type {(id: number, name: string, bands: Sum[], all: MapCell[]) => Lane} */
function makeLane(id, name, bands, all) {
  const ids = new Set(bands.map((band) => band.id));
  const cells = all.filter((cell) => ids.has(cell.id));
  return {
    id,
    name,
    bands,
    faults: sumOf(bands, "faults"),
    cells,
    top: 0,
    height: 0,
    rowHeight: 0,
  };
}

/** @type {(cells: MapCell[], enlarged: number | null) => Lane[]} */
function chooseLanes(cells, enlarged) {
  const bands = sumBy(cells, "id");
  const slowest = bands.reduce((a, b) => ((b.slowest ?? 0) > (a.slowest ?? 0) ? b : a), bands[0]);
  const least = sumOf(bands, "faults") * LEAST_SHARE;
  const count = Math.max(
    MIN_LANES,
    Math.min(MAX_LANES, bands.filter(({ faults }) => faults >= least).length),
  );
  const alone = bands.filter(
    (band, rank) =>
      rank < count || bands.length === count + 1 || band === slowest || band.id === enlarged,
  );
  const others = bands.filter((band) => !alone.includes(band));
  const lanes = alone.map((band) =>
    makeLane(band.id, series.map.keys[band.id].name, [band], cells),
  );
  if (others.length) lanes.push(makeLane(-1, `${others.length} more`, others, cells));
  return lanes;
}

// Gives the lanes, top first, and sets each cell's `y`.
/** @type {(cells: MapCell[], enlarged: number | null) => Lane[]} */
export function layOutMap(cells, enlarged) {
  const lanes = chooseLanes(cells, enlarged);
  const isEnlarged = lanes.some((lane) => lane.id === enlarged);
  const weights = lanes.map((lane) =>
    isEnlarged ? Number(lane.id === enlarged) : lane.faults ** 0.8,
  );
  const spare = isEnlarged ? ENLARGED_HEIGHT : LANES_HEIGHT - lanes.length * LEAST_HEIGHT;
  const allWeight = weights.reduce((sum, weight) => sum + weight, 0);
  let top = 0;
  for (const [index, lane] of lanes.entries()) {
    /** @type {Map<number, MapCell[]>} */
    const cellsOf = new Map(lane.bands.map((band) => [band.id, []]));
    let rows = 0;
    for (const cell of lane.cells) cellsOf.get(cell.id)?.push(cell);
    for (const own of cellsOf.values()) rows = placeRows(own, rows);
    lane.top = top;
    lane.height = Math.round(LEAST_HEIGHT + (spare * weights[index]) / allWeight);
    lane.rowHeight = (lane.height - 2 * LANE_PADDING) / rows;
    for (const cell of lane.cells) cell.y = top + LANE_PADDING + (cell.y + 0.5) * lane.rowHeight;
    top += lane.height;
  }
  return lanes;
}
