// The stretch of time that the page shows, and the ways to choose it.
import { data, hasTimes, series } from "./data.js";
import { byId, element, hideTip } from "./text.js";

// A range is whole bins of every series, so that all the figures on the page agree exactly.
const grain = Math.max(...Object.values(series).map((one) => one.binLength));

export const traceEnd = (Math.floor((data.span_ns ?? 0) / grain) + 1) * grain;
export const range = { from: 0, to: traceEnd, onChange: () => {} };
export const isWhole = () => range.from === 0 && range.to === traceEnd;

/** @type {<Item extends { time: number }>(items: Item[]) => Item[]} */
export function inRange(items) {
  return items.filter((item) => item.time >= range.from && item.time < range.to);
}

// Not `disabled`, which would drop the focus of someone who has just pressed the button.
function enableRangeButtons() {
  const atLimit = {
    earlier: range.from === 0,
    later: range.to === traceEnd,
    "zoom-in": range.to - range.from === grain,
    "zoom-out": isWhole(),
    reset: isWhole(),
  };
  for (const [id, isAtLimit] of Object.entries(atLimit)) byId(id).ariaDisabled = `${isAtLimit}`;
}

/** @type {(from: number, to: number) => void} */
function setRange(from, to) {
  range.from = Math.min(Math.max(0, Math.floor(from / grain) * grain), traceEnd - grain);
  range.to = Math.max(Math.min(traceEnd, Math.ceil(to / grain) * grain), range.from + grain);
  hideTip();
  enableRangeButtons();
  range.onChange();
}

/** @type {(middle: number, length: number) => void} */
function moveRange(middle, length) {
  const bins = Math.min(Math.max(1, Math.round(length / grain)), traceEnd / grain);
  const first = Math.max(
    0,
    Math.min(Math.round(middle / grain - bins / 2), traceEnd / grain - bins),
  );
  setRange(first * grain, (first + bins) * grain);
}

const rangeLength = () => range.to - range.from;

// Keeps the moment that is `fraction` of the way across where it is.
/** @type {(factor: number, fraction?: number) => void} */
function zoomBy(factor, fraction = 0.5) {
  // A bin at least, or a short range would round back to itself.
  const length =
    rangeLength() + Math.sign(factor - 1) * Math.max(grain, rangeLength() * Math.abs(factor - 1));
  moveRange(range.from + fraction * rangeLength() + (0.5 - fraction) * length, length);
}

/** @type {(direction: number) => void} */
function panBy(direction) {
  const step = direction * Math.max(grain, rangeLength() / 4);
  moveRange(range.from + rangeLength() / 2 + step, rangeLength());
}

const RANGE_ACTIONS = [
  { id: "earlier", keys: ["ArrowLeft"], act: () => panBy(-1) },
  { id: "later", keys: ["ArrowRight"], act: () => panBy(1) },
  { id: "zoom-in", keys: ["+", "="], act: () => zoomBy(0.5) },
  { id: "zoom-out", keys: ["-"], act: () => zoomBy(2) },
  { id: "reset", keys: ["Escape", "0"], act: () => setRange(0, traceEnd) },
];

/** @type {(canvas: HTMLElement, event: MouseEvent) => number} */
function fractionAcross(canvas, event) {
  const box = canvas.getBoundingClientRect();
  return Math.max(0, Math.min(1, (event.clientX - box.left) / box.width));
}

// `shown` gives the times at the canvas's two edges.
/** @type {(canvas: HTMLElement, shown: () => Span) => void} */
function listenForDrags(canvas, shown) {
  const brush = element("div", "brush");
  /** @type {number | null} */
  let start = null;
  /** @type {(from: number, event: MouseEvent) => number[]} */
  const span = (from, event) => [from, fractionAcross(canvas, event)].sort((a, b) => a - b);
  const stop = () => {
    start = null;
    brush.remove();
  };
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    start = fractionAcross(canvas, event);
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    if (start === null) return;
    const [left, right] = span(start, event);
    Object.assign(brush.style, { left: `${100 * left}%`, width: `${100 * (right - left)}%` });
    canvas.after(brush);
  });
  canvas.addEventListener("pointerup", (event) => {
    if (start === null) return;
    const [left, right] = span(start, event);
    const { from, to } = shown();
    stop();
    if ((right - left) * canvas.clientWidth >= 4) {
      setRange(from + left * (to - from), from + right * (to - from));
    }
  });
  canvas.addEventListener("pointercancel", stop);
}

export function setUpRange() {
  const map = byId("map");
  byId("range-buttons").style.display = hasTimes ? "" : "none";
  for (const { id, act } of RANGE_ACTIONS) byId(id).onclick = act;
  enableRangeButtons();
  map.addEventListener("keydown", (event) => {
    const action = RANGE_ACTIONS.find(({ keys }) => keys.includes(event.key));
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action.act();
  });
  // A pinch on a touchpad arrives as a wheel with Ctrl held.
  map.addEventListener(
    "wheel",
    (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      zoomBy(event.deltaY < 0 ? 2 / 3 : 3 / 2, fractionAcross(map, event));
    },
    { passive: false },
  );
  listenForDrags(map, () => range);
  listenForDrags(byId("threads"), () => range);
  listenForDrags(byId("overview"), () => ({ from: 0, to: traceEnd }));
}
