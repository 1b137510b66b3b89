// What the three charts over time share.
import { data, hasTimes, sumBy, sumOf } from "./data.js";
import { inKindOrder, kindColour } from "./kinds.js";
import { element, showCount, showMoment } from "./text.js";

export const AXIS_HEIGHT = 20;

/** @type {(name: string) => string} */
export function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

// Clears the canvas. `x` gives where a time falls on it.
/** @type {(canvas: HTMLCanvasElement, height: number, span: Span) => Plot} */
export function beginPlot(canvas, height, { from, to }) {
  canvas.style.height = `${height}px`;
  const width = canvas.clientWidth;
  canvas.width = width * window.devicePixelRatio;
  canvas.height = height * window.devicePixelRatio;
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(window.devicePixelRatio, window.devicePixelRatio);
  return { pen, width, height, from, to, x: (time) => ((time - from) / (to - from)) * width };
}

/** @type {(plot: Plot, top: number, height: number, index: number) => void} */
export function drawLane({ pen, width }, top, height, index) {
  pen.fillStyle = colour(index % 2 ? "card" : "stripe");
  pen.fillRect(0, top, width, height);
  pen.fillStyle = colour("line");
  pen.fillRect(0, top, width, 1);
}

/** @type {(plot: Plot) => void} */
export function drawAxis({ pen, width, height, from, to, x }) {
  if (!hasTimes) return;
  const rough = (to - from) / Math.max(2, width / 110);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10) * power;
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

// Columns are whole bins, or they would show stripes that aren't there.
/** @type {(plot: Span & { width: number }, all: KindCell[], binLength: number) => Columns} */
export function sortIntoColumns(plot, all, binLength) {
  const length = Math.ceil((plot.to - plot.from) / binLength / (plot.width / 3)) * binLength;
  /** @type {KindCell[][]} */
  const cells = Array.from({ length: Math.ceil((plot.to - plot.from) / length) }, () => []);
  for (const cell of all) cells[Math.floor((cell.time - plot.from) / length)].push(cell);
  return { cells, length, most: Math.max(1, ...cells.map((column) => sumOf(column, "faults"))) };
}

// Each column is a stack of its kinds, and is never too low to see.
/** @type {(plot: Plot, columns: Columns, bottom: number, scale: number) => void} */
export function drawColumns(plot, { cells, length }, bottom, scale) {
  const fills = data.kinds.map((_, kind) => colour(kindColour(kind)));
  for (const [index, column] of cells.entries()) {
    const left = Math.round(plot.x(plot.from + index * length));
    const right = Math.round(plot.x(plot.from + (index + 1) * length));
    const pixels = Math.max(scale, 2 / sumOf(column, "faults"));
    let top = bottom;
    for (const { id, faults } of inKindOrder(sumBy(column, "kind"))) {
      plot.pen.fillStyle = fills[id];
      plot.pen.fillRect(left, top, right - left, -faults * pixels);
      top -= faults * pixels;
    }
  }
}

/** @type {(tag: "div" | "button", name: string, faults: number, height: number) => HTMLElement} */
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
