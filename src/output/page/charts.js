// The whole trace in a strip, each thread over time, and the latency histogram.
import { bucketStart, hasDurations, series, sumBy, sumOf } from "./data.js";
import {
  AXIS_HEIGHT,
  beginPlot,
  colour,
  countColumns,
  drawAxis,
  drawColumns,
  drawLane,
  laneLabel,
} from "./plot.js";
import { inRange, range, traceEnd } from "./range.js";
import {
  addTip,
  byId,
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

export function drawOverview() {
  const plot = beginPlot(byId("overview"), 34, { from: 0, to: traceEnd });
  if (!plot.width) return;
  const columns = countColumns(plot, series.threads.cells, series.threads.binLength);
  const [left, right] = [plot.x(range.from), plot.x(range.to)];
  drawLane(plot, 0, plot.height, 0);
  plot.pen.fillStyle = colour("unknown");
  drawColumns(plot, columns, plot.height, (plot.height - 4) / columns.most);
  if (right - left >= plot.width) return;
  plot.pen.fillStyle = colour("accent");
  plot.pen.globalAlpha = 0.35;
  plot.pen.fillRect(left, 0, Math.max(2, right - left), plot.height);
}

function threadLanes(cells) {
  const busiest = sumBy(cells, "id")
    .filter(({ id }) => id)
    .slice(0, MAX_THREAD_LANES);
  const lanes = new Map([...busiest.map(({ id }) => [id, []]), [0, []]]);
  for (const cell of cells) (lanes.get(cell.id) ?? lanes.get(0)).push(cell);
  return [...lanes]
    .filter(([, own]) => own.length)
    .map(([id, own]) => ({ name: series.threads.keys[id], cells: own }));
}

export function drawThreads() {
  const canvas = byId("threads");
  const lanes = threadLanes(inRange(series.threads.cells));
  const height = Math.round(Math.max(26, Math.min(70, 200 / lanes.length)));
  const plot = beginPlot(canvas, lanes.length * height + AXIS_HEIGHT, range);
  if (!plot.width) return;
  const columns = lanes.map(({ cells }) => countColumns(plot, cells, series.threads.binLength));
  const scale = (height - 4) / Math.max(...columns.map(({ most }) => most));
  for (const index of lanes.keys()) drawLane(plot, index * height, height, index);
  drawAxis(plot);
  plot.pen.fillStyle = colour("accent");
  for (const index of lanes.keys()) drawColumns(plot, columns[index], (index + 1) * height, scale);
  byId("thread-labels").replaceChildren(
    ...lanes.map(({ name, cells }) => laneLabel("div", name, sumOf(cells, "faults"), height)),
  );
  canvas.onpointerleave = hideTip;
  canvas.onpointermove = (event) => {
    const index = Math.floor(event.offsetY / height);
    if (!lanes[index]) return hideTip();
    const { counts, length } = columns[index];
    const column = Math.floor(((event.offsetX / plot.width) * (plot.to - plot.from)) / length);
    const when = `in ${showTime(length)} from ${showMoment(plot.from + column * length, length)}`;
    showTip(
      [lanes[index].name, `${showFaults(counts[column] ?? 0)} ${when}`],
      event.clientX,
      event.clientY,
    );
  };
}

function barPart(figure, className, bucket, buckets) {
  const part = element("div", className);
  const most = Math.max(1, ...buckets.map((one) => one[figure]));
  part.style.height = bucket[figure] ? `max(2px, ${(100 * bucket[figure]) / most}%)` : "0";
  return part;
}

function latencyBar(bucket, buckets, labelled) {
  const tick = element("span", "tick", labelled ? showTime(bucketStart(bucket.id), 2) : "");
  const bar = element(
    "div",
    "bar",
    barPart("faults", "count", bucket, buckets),
    tick,
    barPart("stall", "stall", bucket, buckets),
  );
  const lines = [
    `${showTime(bucketStart(bucket.id))} to ${showTime(bucketStart(bucket.id + 1))}`,
    `${showFaults(bucket.faults)} (${showShare(bucket.faults, sumOf(buckets, "faults"))})`,
    `stalled for ${showTime(bucket.stall)} (${showShare(bucket.stall, sumOf(buckets, "stall"))})`,
  ];
  bar.setAttribute("role", "img");
  bar.setAttribute("aria-label", lines.join(", "));
  if (bucket.faults) bar.tabIndex = 0;
  addTip(bar, () => lines);
  return bar;
}

function latencyKey(name, text) {
  const swatch = element("span", "swatch");
  swatch.style.background = `var(--${name})`;
  return element("p", "quiet help", swatch, text);
}

export function drawLatency() {
  const buckets = sumBy(inRange(series.threads.cells), "bucket").filter(({ id }) => id);
  const absent = hasDurations
    ? "No fault in this range was timed."
    : "This input has no durations.";
  sayAbsent("latency-absent", buckets.length ? null : absent);
  byId("latency").replaceChildren();
  if (!buckets.length) return;
  const first = Math.min(...buckets.map(({ id }) => id));
  const count = Math.max(12, Math.max(...buckets.map(({ id }) => id)) - first + 1);
  const every = [3, 6, 12].find((bars) => (bars / count) * byId("latency").clientWidth > 50);
  const bars = Array.from({ length: count }, (_, index) =>
    latencyBar(
      buckets.find(({ id }) => id === first + index) ?? { id: first + index, faults: 0, stall: 0 },
      buckets,
      (first + index) % every === 1 && index + every / 2 < count,
    ),
  );
  byId("latency").append(
    latencyKey("anon", "how many faults took this long"),
    element("div", "bars", ...bars),
    latencyKey("copied", "how much of the stall time they make up"),
  );
}
