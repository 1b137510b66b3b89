// What the three charts over time share.
import { hasTimes } from "./data.js";
import { element, showCount, showMoment } from "./text.js";

export const AXIS_HEIGHT = 20;

export function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

// Clears the canvas. `x` gives where a time falls on it.
export function beginPlot(canvas, height, { from, to }) {
  canvas.style.height = `${height}px`;
  const width = canvas.clientWidth;
  canvas.width = width * window.devicePixelRatio;
  canvas.height = height * window.devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(window.devicePixelRatio, window.devicePixelRatio);
  return { pen, width, height, from, to, x: (time) => ((time - from) / (to - from)) * width };
}

export function drawLane({ pen, width }, top, height, index) {
  pen.fillStyle = colour(index % 2 ? "card" : "stripe");
  pen.fillRect(0, top, width, height);
  pen.fillStyle = colour("line");
  pen.fillRect(0, top, width, 1);
}

export function drawAxis({ pen, width, height, from, to, x }) {
  if (!hasTimes) return;
  const rough = (to - from) / Math.max(2, width / 110);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find((factor) => factor * power >= rough) * power;
  pen.font = "11px system-ui, sans-serif";
  pen.fillStyle = colour("line");
  pen.fillRect(0, height - AXIS_HEIGHT, width, 1);
  for (let time = Math.ceil(from / step) * step; time < to; time += step) {
    const text = showMoment(time, step);
    pen.fillStyle = colour("line");
    pen.fillRect(Math.floor(x(time)), 0, 1, height - 6);
    pen.fillStyle = colour("quiet");
    if (x(time) + pen.measureText(text).width + 4 < width)
      pen.fillText(text, x(time) + 4, height - 6);
  }
}

// Faults in each column. Columns are whole bins, or they would show stripes that aren't there.
export function countColumns(plot, cells, binLength) {
  const length = Math.ceil((plot.to - plot.from) / binLength / (plot.width / 3)) * binLength;
  const counts = new Float64Array(Math.ceil((plot.to - plot.from) / length));
  for (const cell of cells) counts[Math.floor((cell.time - plot.from) / length)] += cell.faults;
  return { counts, length, most: Math.max(1, ...counts) };
}

export function drawColumns(plot, { counts, length }, bottom, scale) {
  counts.forEach((count, index) => {
    const left = Math.round(plot.x(plot.from + index * length));
    const right = Math.round(plot.x(plot.from + (index + 1) * length));
    if (count) plot.pen.fillRect(left, bottom, right - left, -Math.max(1.5, count * scale));
  });
}

export function laneLabel(tag, name, faults, height) {
  const label = element(
    tag,
    "label",
    element("span", "name", name),
    element("span", "quiet", showCount(faults)),
  );
  label.style.height = `${height}px`;
  label.title = name;
  return label;
}
