// The whole trace in a strip, each thread over time, and the latency histogram.
import { bucketStart, hasDurations, series, sumBy, sumOf } from "./data.js";
import { describeKinds, inKindOrder, kindPatch } from "./kinds.js";
import {
  AXIS_HEIGHT,
  beginPlot,
  colour,
  drawAxis,
  drawColumns,
  drawLane,
  laneLabel,
  sortIntoColumns,
} from "./plot.js";
import { inRange, range, traceEnd } from "./range.js";
import {
  addTip,
  byId,
  canvasById,
  element,
  hideTip,
  sayAbsent,
  showFaults,
  showMoment,
  showShare,
  showTime,
  showTip,
} from "./text.js";

const MAX_THREAD_LANES = 12;
const LEAST_THREAD_HEIGHT = 21;

export function drawOverview() {
  const plot = beginPlot(canvasById("overview"), 34, { from: 0, to: traceEnd });
  if (!plot.width) return;
  const columns = sortIntoColumns(plot, series.threads.cells, series.threads.binLength);
  const [left, right] = [plot.x(range.from), plot.x(range.to)];
  drawLane(plot, 0, plot.height, 0);
  drawColumns(plot, columns, plot.height, (plot.height - 4) / columns.most);
  if (right - left >= plot.width) return;
  plot.pen.fillStyle = colour("card");
  plot.pen.globalAlpha = 0.7;
  plot.pen.fillRect(0, 0, left, plot.height);
  plot.pen.fillRect(right, 0, plot.width - right, plot.height);
  plot.pen.globalAlpha = 1;
  plot.pen.strokeStyle = colour("text");
  plot.pen.strokeRect(left + 0.5, 0.5, Math.max(1, right - left - 1), plot.height - 1);
}

/** @type {(cells: KindCell[]) => { name: string, cells: KindCell[] }[]} */
function threadLanes(cells) {
  const busiest = sumBy(cells, "id")
    .filter(({ id }) => id)
    .slice(0, MAX_THREAD_LANES);
  /** @type {Map<number, KindCell[]>} */
  const lanes = new Map([...busiest, { id: 0 }].map(({ id }) => [id, []]));
  for (const cell of cells) (lanes.get(cell.id) ?? lanes.get(0))?.push(cell);
  return [...lanes]
    .filter(([, own]) => own.length)
    .map(([id, own]) => ({ name: series.threads.keys[id], cells: own }));
}

export function drawThreads() {
  const canvas = canvasById("threads");
  const threads = threadLanes(inRange(series.threads.cells));
  const whole = { ...range, width: canvas.clientWidth };
  if (!whole.width) return;
  const counted = threads.map((thread) => ({
    ...thread,
    columns: sortIntoColumns(whole, thread.cells, series.threads.binLength),
  }));
  // All lanes have one scale, and each is as high as it needs.
  const tallest = Math.max(30, Math.min(80, 400 / threads.length));
  const scale = tallest / Math.max(...counted.map(({ columns }) => columns.most));
  let bottom = 0;
  const lanes = counted.map((lane) => {
    const height = Math.round(Math.max(LEAST_THREAD_HEIGHT, lane.columns.most * scale + 4));
    bottom += height;
    return { ...lane, height, bottom };
  });
  const plot = beginPlot(canvas, bottom + AXIS_HEIGHT, range);
  for (const [index, lane] of lanes.entries())
    drawLane(plot, lane.bottom - lane.height, lane.height, index);
  drawAxis(plot);
  for (const lane of lanes) drawColumns(plot, lane.columns, lane.bottom, scale);
  byId("thread-labels").replaceChildren(
    ...lanes.map(({ name, cells, height }) =>
      laneLabel("div", name, sumOf(cells, "faults"), height),
    ),
  );
  canvas.onpointerleave = hideTip;
  canvas.onpointermove = (event) => {
    const lane = lanes.find((one) => event.offsetY < one.bottom);
    if (!lane) return hideTip();
    const { length } = lane.columns;
    const index = Math.floor(((event.offsetX / plot.width) * (plot.to - plot.from)) / length);
    const cells = lane.columns.cells[index] ?? [];
    const when = `in ${showTime(length)} from ${showMoment(plot.from + index * length, length)}`;
    const lines = [
      lane.name,
      `${showFaults(sumOf(cells, "faults"))} ${when}`,
      describeKinds(cells),
    ];
    showTip(lines, event.clientX, event.clientY);
  };
}

/** @type {(figure: Weight, cells: KindCell[], buckets: Sum[]) => HTMLElement} */
function barPart(figure, cells, buckets) {
  const most = Math.max(1, ...buckets.map((bucket) => bucket[figure]));
  const patches = inKindOrder(sumBy(cells, "kind")).map((kind) => {
    const patch = kindPatch("", kind.id);
    patch.style.flexGrow = `${kind[figure]}`;
    return patch;
  });
  const part = element("div", figure, ...patches);
  part.style.height = cells.length ? `max(2px, ${(100 * sumOf(cells, figure)) / most}%)` : "0";
  return part;
}

/** @type {(bucket: number, cells: KindCell[], buckets: Sum[], labelled: boolean) => HTMLElement} */
function latencyBar(bucket, cells, buckets, labelled) {
  const tick = element(
    "span",
    labelled ? "tick labelled" : "tick",
    labelled ? showTime(bucketStart(bucket), 2) : "",
  );
  const bar = element(
    "div",
    "bar",
    barPart("faults", cells, buckets),
    tick,
    barPart("stall", cells, buckets),
  );
  const [faults, stall] = [sumOf(cells, "faults"), sumOf(cells, "stall")];
  const lines = [
    `${showTime(bucketStart(bucket))} to ${showTime(bucketStart(bucket + 1))}`,
    `${showFaults(faults)} (${showShare(faults, sumOf(buckets, "faults"))})`,
    `stalled for ${showTime(stall)} (${showShare(stall, sumOf(buckets, "stall"))})`,
    describeKinds(cells),
  ];
  bar.setAttribute("role", "img");
  bar.setAttribute("aria-label", lines.join(", "));
  if (faults) bar.tabIndex = 0;
  addTip(bar, () => lines);
  return bar;
}

export function drawLatency() {
  const cells = inRange(series.latency.cells);
  const buckets = sumBy(cells, "id");
  const absent = hasDurations
    ? "No fault in this range was timed."
    : "This input has no durations.";
  sayAbsent("latency-absent", buckets.length ? null : absent);
  byId("latency").replaceChildren();
  if (!buckets.length) return;
  const first = Math.min(...buckets.map(({ id }) => id));
  const count = Math.max(12, Math.max(...buckets.map(({ id }) => id)) - first + 1);
  const every = [3, 6].find((bars) => (bars / count) * byId("latency").clientWidth > 50) ?? 12;
  const bars = Array.from({ length: count }, (_, index) =>
    latencyBar(
      first + index,
      cells.filter(({ id }) => id === first + index),
      buckets,
      (first + index) % every === 0 && index + every / 2 < count,
    ),
  );
  byId("latency").append(
    element("p", "quiet help", "↑ how many faults took this long"),
    element("div", "bars", ...bars),
    element("p", "quiet help", "↓ how much of the stall time they make up"),
  );
}
