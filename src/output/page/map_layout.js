// Where each region's band goes on the map, and each page within its band.
import { series, sumBy, sumOf } from "./data.js";

const MIN_LANES = 5;
const MAX_LANES = 12;
const LEAST_SHARE = 0.005;
const LANES_HEIGHT = 440;
const LEAST_HEIGHT = 21;
const LANE_PADDING = 4;

// Pages keep their distances, but a gulf between mappings shrinks, or it would be all there is.
function placeRows(lane, cells) {
  const rowsOf = new Map(lane.bands.map((band) => [band.id, new Map()]));
  for (const cell of cells) rowsOf.get(cell.id).set(cell.row, 0);
  lane.rows = 0;
  for (const places of rowsOf.values()) {
    const rows = Float64Array.from(places.keys()).sort();
    const gaps = rows.map((row, index) => (index ? row - rows[index - 1] : 0));
    const widest = Math.max(8 * gaps.slice().sort()[gaps.length >> 1], rows.length / 20, 16);
    const isGulf = (gap) => gap > widest * 4 || gap > 2 ** 16;
    rows.forEach((row, index) => {
      lane.rows += isGulf(gaps[index]) ? Math.min(16 + rows.length / 20, widest) : gaps[index];
      places.set(row, lane.rows);
    });
    lane.rows += 1;
  }
  return (cell) => rowsOf.get(cell.id).get(cell.row);
}

function chooseLanes(cells, enlarged) {
  const bands = sumBy(cells, "id");
  const slowest = bands.reduce((a, b) => (b.slowest > a.slowest ? b : a), bands[0]);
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
  const lanes = alone.map((band) => ({
    id: band.id,
    name: series.map.keys[band.id].name,
    bands: [band],
  }));
  if (others.length) lanes.push({ id: -1, name: `${others.length} more`, bands: others });
  for (const lane of lanes) Object.assign(lane, { faults: sumOf(lane.bands, "faults"), cells: [] });
  return lanes;
}

// Gives the lanes, top first, and sets each cell's `y`.
export function layOutMap(cells, enlarged) {
  const lanes = chooseLanes(cells, enlarged);
  const laneOf = new Map(lanes.flatMap((lane) => lane.bands.map((band) => [band.id, lane])));
  const isEnlarged = lanes.some((lane) => lane.id === enlarged);
  for (const cell of cells) laneOf.get(cell.id).cells.push(cell);
  for (const lane of lanes)
    lane.weight = isEnlarged ? Number(lane.id === enlarged) : lane.faults ** 0.8;
  const spare =
    (isEnlarged ? 420 : LANES_HEIGHT - lanes.length * LEAST_HEIGHT) / sumOf(lanes, "weight");
  let top = 0;
  for (const lane of lanes) {
    const placeOf = placeRows(lane, lane.cells);
    lane.top = top;
    lane.height = Math.round(LEAST_HEIGHT + lane.weight * spare);
    lane.rowHeight = (lane.height - 2 * LANE_PADDING) / lane.rows;
    for (const cell of lane.cells)
      cell.y = top + LANE_PADDING + (placeOf(cell) + 0.5) * lane.rowHeight;
    top += lane.height;
  }
  return lanes;
}
