// The fault map: time across, memory down.
import { bucketStart, data, hasTimes, series, sumBy, sumOf } from "./data.js";
import { layOutMap } from "./map_layout.js";
import { AXIS_HEIGHT, beginPlot, colour, drawAxis, drawLane, laneLabel } from "./plot.js";
import { inRange, range } from "./range.js";
import {
  byId,
  element,
  hideTip,
  sayAbsent,
  showCount,
  showFaults,
  showMoment,
  showSize,
  showTime,
  showTip,
} from "./text.js";

// A kind that isn't here, as from a later release, is grey.
const KINDS = {
  anon: ["anon", "a new anonymous page"],
  zero: ["zero", "a read that mapped the shared zero page"],
  shmem: ["shared", "shared memory"],
  file: ["file", "a file page that was in the page cache"],
  "file-io": ["waited", "a file page that was waited for"],
  dirty: ["protection", "the first write to a clean shared file page"],
  "cow-copy": ["copied", "a write that copied a private page"],
  "cow-reuse": ["protection", "a write to a protected private page, with no copy"],
  cow: ["copied", "a write to a protected private page"],
  numa: ["protection", "a NUMA balancing hint"],
  protection: ["protection", "a fault on a page that was present"],
  swap: ["waited", "memory that came from swap"],
  userfault: ["waited", "memory that came from a userfaultfd handler"],
  "anon-wait": ["waited", "anonymous memory that was waited for"],
  unfinished: ["unfinished", "ended by a signal or a kernel fix-up"],
};
const MAX_RINGS = 25;
const HOVER_PIXELS = 14;

const mapView = { cells: [], enlarged: null, onlyKind: null, stepped: -1 };

const kindStyle = (kind) => KINDS[data.kinds[kind]] ?? ["unknown", "the input says too little"];

// Slow is twenty times the whole trace's median, and at least 100 µs.
function findSlowLimit() {
  const buckets = sumBy(series.threads.cells, "bucket").filter(({ id }) => id);
  let below = sumOf(buckets, "faults") / 2;
  for (const { id, faults } of buckets.sort((a, b) => a.id - b.id)) {
    below -= faults;
    if (below <= 0) return Math.max(1e5, 20 * bucketStart(id));
  }
  return Infinity;
}

const slowLimit = findSlowLimit();

function redrawKeepingFocus(containerId, key) {
  drawMap();
  byId(containerId).querySelector(`[data-key="${key}"]`)?.focus();
}

function toggleButton(button, setting, key, containerId) {
  button.dataset.key = key;
  button.setAttribute("aria-pressed", mapView[setting] === key);
  button.onclick = () => {
    mapView[setting] = mapView[setting] === key ? null : key;
    redrawKeepingFocus(containerId, key);
  };
  return button;
}

function drawLegend(kinds, rings) {
  byId("legend").replaceChildren(
    ...kinds.map(({ id, faults }) => {
      const swatch = element("span", "swatch");
      const button = element(
        "button",
        "kind",
        swatch,
        `${data.kinds[id]} `,
        element("span", "quiet", showCount(faults)),
      );
      swatch.style.background = `var(--${kindStyle(id)[0]})`;
      button.title = `${kindStyle(id)[1]}; click to show only these`;
      return toggleButton(button, "onlyKind", id, "legend");
    }),
  );
  if (!rings.length) return;
  byId("legend").append(
    element(
      "span",
      "quiet",
      element("span", "swatch ring"),
      `slowest: ${showTime(rings.at(-1).slowest)} or more`,
    ),
  );
}

function drawCells(plot, lanes, kinds) {
  const { pen } = plot;
  const binWidth = plot.x(plot.from + series.map.binLength);
  const dot = Math.max(1.5, Math.min(3.5, 250 / Math.sqrt(mapView.cells.length)));
  const width = Math.max(dot, Math.min(binWidth, 40));
  // The rarest kinds go last, so that they stay in sight.
  for (const { id } of kinds) {
    pen.fillStyle = colour(kindStyle(id)[0]);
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

function drawRings({ pen }, rings) {
  pen.strokeStyle = colour("slow");
  pen.lineWidth = 1.25;
  for (const cell of rings) {
    pen.beginPath();
    pen.arc(cell.x, cell.y, 4 + 1.6 * Math.min(3, Math.log10(cell.slowest / slowLimit)), 0, 7);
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
  const rings = mapView.cells
    .filter(({ slowest }) => slowest >= slowLimit)
    .sort((a, b) => b.slowest - a.slowest)
    .slice(0, MAX_RINGS);
  const plot = beginPlot(byId("map"), (sumOf(lanes, "height") || 100) + AXIS_HEIGHT, range);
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

function describeCell(cell) {
  const band = series.map.keys[cell.id];
  const address = `0x${(cell.row * band.rowBytes).toString(16)}`;
  const many = cell.faults > 1;
  const took =
    cell.slowest === null ? "" : `, ${many ? "the slowest " : ""}${showTime(cell.slowest)}`;
  return [
    cell.variable ? `${cell.code} → ${cell.variable}` : cell.code,
    `${band.name}: ${band.rowBytes > data.page_size ? showSize(band.rowBytes) : "the page"} at ${address}`,
    `${data.kinds[cell.kind]}: ${kindStyle(cell.kind)[1]}`,
    `${showFaults(cell.faults)} at ${showMoment(cell.time, range.to - range.from)}${took}`,
    many && `The names are those of the ${cell.slowest === null ? "first" : "slowest"}.`,
  ];
}

function hoverOverMap(event) {
  let nearest = null;
  let least = HOVER_PIXELS ** 2;
  const { offsetX, offsetY } = event;
  for (const cell of mapView.cells) {
    // A slow fault draws the pointer from further off, or it couldn't be reached in a crowd.
    const pull = cell.slowest >= slowLimit ? 16 : 0;
    const distance = (cell.x - offsetX) ** 2 + (cell.y - offsetY) ** 2 - pull;
    if (distance < least) [nearest, least] = [cell, distance];
  }
  if (nearest) showTip(describeCell(nearest), event.clientX, event.clientY);
  else hideTip();
}

function stepThroughMap(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || !mapView.cells.length) return;
  event.preventDefault();
  mapView.stepped = Math.max(0, Math.min(mapView.cells.length - 1, mapView.stepped + step));
  const cell = mapView.cells[mapView.stepped];
  const box = byId("map").getBoundingClientRect();
  showTip(describeCell(cell), box.left + cell.x, box.top + cell.y);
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
  map.onpointerleave = map.onblur = hideTip;
  map.onkeydown = stepThroughMap;
}
