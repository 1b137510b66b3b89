// The fault map: time across, memory down.
import { bucketStart, data, describeCause, hasTimes, series, sumBy, sumOf } from "./data.js";
import { kindColour, kindMeaning, kindPatch } from "./kinds.js";
import { layOutMap } from "./map_layout.js";
import { AXIS_HEIGHT, beginPlot, colour, drawAxis, drawLane, laneLabel } from "./plot.js";
import { inRange, range } from "./range.js";
import {
  byId,
  canvasById,
  element,
  focusOn,
  hideTip,
  sayAbsent,
  showCount,
  showFaults,
  showMoment,
  showSize,
  showTime,
  showTip,
} from "./text.js";

const MAX_RINGS = 25;
const HOVER_PIXELS = 14;

/** @typedef {"enlarged" | "onlyKind"} MapSetting */

/** @type {{ cells: MapCell[], stepped: number } & Record<MapSetting, number | null>} */
const mapView = { cells: [], enlarged: null, onlyKind: null, stepped: -1 };

// Slow is twenty times the whole trace's median, and at least 100 µs.
/** @type {() => number} */
function findSlowLimit() {
  const buckets = sumBy(series.latency.cells, "id");
  let below = sumOf(buckets, "faults") / 2;
  for (const { id, faults } of buckets.sort((a, b) => a.id - b.id)) {
    below -= faults;
    if (below <= 0) return Math.max(1e5, 20 * bucketStart(id));
  }
  return Infinity;
}

const slowLimit = findSlowLimit();

/** @type {(cell: MapCell) => number} */
const slowness = (cell) => (cell.slowest ?? 0) / slowLimit;

/** @type {(button: HTMLElement, setting: MapSetting, key: number, containerId: string) => HTMLElement} */
function toggleButton(button, setting, key, containerId) {
  button.dataset.key = `${key}`;
  button.ariaPressed = `${mapView[setting] === key}`;
  button.onclick = () => {
    mapView[setting] = mapView[setting] === key ? null : key;
    drawMap();
    focusOn(containerId, `[data-key="${key}"]`);
  };
  return button;
}

/** @type {(kinds: Sum[], rings: MapCell[]) => void} */
function drawLegend(kinds, rings) {
  byId("legend").replaceChildren(
    ...kinds.map(({ id, faults }) => {
      const button = element(
        "button",
        "kind",
        kindPatch("swatch", id),
        `${data.kinds[id]} `,
        element("span", "quiet", showCount(faults)),
      );
      button.title = `${kindMeaning(id)}; click to show only these`;
      return toggleButton(button, "onlyKind", id, "legend");
    }),
  );
  if (!rings.length) return;
  byId("legend").append(
    element(
      "span",
      "quiet",
      element("span", "swatch ring"),
      `slowest: ${showTime(rings[rings.length - 1].slowest)} or more`,
    ),
  );
}

/** @type {(plot: Plot, lanes: Lane[], kinds: Sum[]) => void} */
function drawCells(plot, lanes, kinds) {
  const { pen } = plot;
  const binWidth = plot.x(plot.from + series.map.binLength);
  const dot = Math.max(1.5, Math.min(3.5, 250 / Math.sqrt(mapView.cells.length)));
  const width = Math.max(dot, Math.min(binWidth, 40));
  // The rarest kinds go last, so that they stay in sight.
  for (const { id } of kinds) {
    pen.fillStyle = colour(kindColour(id));
    for (const lane of lanes) {
      const cells = lane.cells.filter((cell) => cell.kind === id);
      const most = Math.log(cells.reduce((top, cell) => Math.max(top, cell.faults), 1));
      const height = Math.max(dot, Math.min(lane.rowHeight, 6));
      // A few faults among many elsewhere need larger marks to be seen.
      const least = cells.length < 500 ? 3 : 0;
      for (const cell of cells) {
        const density = most > 1 ? 0.45 + (0.55 * Math.log(cell.faults)) / most : 0.9;
        cell.x = Math.max(dot, Math.min(plot.width - dot, plot.x(cell.time) + binWidth / 2));
        pen.globalAlpha = (mapView.onlyKind ?? id) === id ? density : 0.04;
        const [across, down] = [Math.max(least, width), Math.max(least, height)];
        pen.fillRect(cell.x - across / 2, cell.y - down / 2, across, down);
      }
    }
  }
  pen.globalAlpha = 1;
}

/** @type {(plot: Plot, rings: MapCell[]) => void} */
function drawRings({ pen }, rings) {
  pen.strokeStyle = colour("slow");
  pen.lineWidth = 1.25;
  for (const cell of rings) {
    pen.beginPath();
    pen.arc(cell.x, cell.y, 4 + 1.6 * Math.min(3, Math.log10(slowness(cell))), 0, 7);
    pen.stroke();
  }
}

export function drawMap() {
  const all = inRange(series.map.cells);
  const kinds = sumBy(all, "kind");
  const lanes = layOutMap(all, mapView.enlarged);
  if (!kinds.some(({ id }) => id === mapView.onlyKind)) mapView.onlyKind = null;
  mapView.cells = all.filter(({ kind }) => (mapView.onlyKind ?? kind) === kind);
  mapView.stepped = -1;
  leaveMap();
  const rings = mapView.cells
    .filter((cell) => slowness(cell) >= 1)
    .sort((a, b) => slowness(b) - slowness(a))
    .slice(0, MAX_RINGS);
  const plot = beginPlot(canvasById("map"), (sumOf(lanes, "height") || 100) + AXIS_HEIGHT, range);
  for (const [index, lane] of lanes.entries()) drawLane(plot, lane.top, lane.height, index);
  drawAxis(plot);
  drawCells(plot, lanes, kinds);
  drawRings(plot, rings);
  drawLegend(kinds, rings);
  byId("bands").replaceChildren(
    ...lanes.map((lane) =>
      toggleButton(
        laneLabel("button", lane.name, lane.faults, lane.height),
        "enlarged",
        lane.id,
        "bands",
      ),
    ),
  );
}

/** @type {(cell: MapCell) => TipLine[]} */
function describeCell(cell) {
  const band = series.map.keys[cell.id];
  // Only a region in brackets has no file to count from.
  const from = band.name.startsWith("[") ? "" : "offset ";
  const address = `${from}0x${(cell.row * band.rowBytes).toString(16)}`;
  const many = cell.faults > 1;
  const took =
    cell.slowest === null ? "" : `, ${many ? "the slowest " : ""}${showTime(cell.slowest)}`;
  return [
    cell.variable ? `${cell.code} → ${cell.variable}` : cell.code,
    `${band.name}: ${band.rowBytes > data.page_size ? showSize(band.rowBytes) : "the page"} at ${address}`,
    `${data.kinds[cell.kind]}: ${kindMeaning(cell.kind)}`,
    `${showFaults(cell.faults)} at ${showMoment(cell.time, range.to - range.from)}${took}`,
    describeCause(cell.cause),
    many && `The names are those of the ${cell.slowest === null ? "first" : "slowest"}.`,
  ];
}

/** @type {(cell: MapCell) => void} */
function pointAt(cell) {
  const box = byId("map").getBoundingClientRect();
  Object.assign(byId("marker").style, { left: `${cell.x}px`, top: `${cell.y}px` });
  byId("marker").hidden = false;
  showTip(describeCell(cell), box.left + cell.x, box.top + cell.y);
}

function leaveMap() {
  byId("marker").hidden = true;
  hideTip();
}

/** @type {(event: MouseEvent) => void} */
function hoverOverMap(event) {
  /** @type {MapCell | null} */
  let nearest = null;
  let least = HOVER_PIXELS ** 2;
  const { offsetX, offsetY } = event;
  for (const cell of mapView.cells) {
    // A slow fault draws the pointer from further off, or it couldn't be reached in a crowd.
    const pull = slowness(cell) >= 1 ? 16 : 0;
    const distance = (cell.x - offsetX) ** 2 + (cell.y - offsetY) ** 2 - pull;
    if (distance < least) [nearest, least] = [cell, distance];
  }
  if (nearest) pointAt(nearest);
  else leaveMap();
}

/** @type {(event: KeyboardEvent) => void} */
function stepThroughMap(event) {
  const stride = Math.ceil(mapView.cells.length / 50);
  const step = { ArrowDown: 1, ArrowUp: -1, PageDown: stride, PageUp: -stride }[event.key];
  if (!step || !mapView.cells.length) return;
  event.preventDefault();
  mapView.stepped = Math.max(0, Math.min(mapView.cells.length - 1, mapView.stepped + step));
  pointAt(mapView.cells[mapView.stepped]);
}

export function setUpMap() {
  const map = byId("map");
  const lacks = !series.map.cells.length
    ? "addresses (with perf, record with -d)"
    : !hasTimes && "times";
  sayAbsent("map-absent", lacks ? `This input has no ${lacks}, so there is no map.` : null);
  byId("map-body").hidden = Boolean(lacks);
  if (series.map.binLength > 2048) {
    byId("map-binning").textContent = `A mark gathers ${showTime(series.map.binLength)}.`;
  }
  map.onpointermove = map.onclick = hoverOverMap;
  // A finger leaves as soon as it has tapped.
  map.onpointerleave = (event) => event.pointerType === "touch" || leaveMap();
  map.onblur = leaveMap;
  window.addEventListener("scroll", () => mapView.stepped < 0 && leaveMap());
  map.onkeydown = stepThroughMap;
}
