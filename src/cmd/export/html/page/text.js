// Numbers as people read them, and elements whose contents are only ever text.

/** @type {(id: string) => HTMLElement} */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {(id: string) => HTMLCanvasElement} */
export const canvasById = (id) => /** @type {HTMLCanvasElement} */ (byId(id));

/** @type {(id: string, selector: string) => void} */
export function focusOn(id, selector) {
  /** @type {HTMLElement | null} */ (byId(id).querySelector(selector))?.focus();
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string | null)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  if (tag === "button") made.setAttribute("type", "button");
  made.append(...children.filter((child) => child !== null));
  return made;
}

/** @type {(text: string) => string} */
export const capitalise = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @type {(count: number | null) => string} */
export function showCount(count) {
  return count === null ? "?" : count.toLocaleString("en-US");
}

/** @type {(count: number) => string} */
export function showFaults(count) {
  return `${showCount(count)} fault${count === 1 ? "" : "s"}`;
}

/** @type {(value: number, units: [number, string][], digits: number) => string} */
function inUnits(value, units, digits) {
  const [size, unit] = units.find(([least]) => value >= least) ?? units[units.length - 1];
  return `${Number((value / size).toPrecision(digits))} ${unit}`;
}

/** @type {(ns: number | null, digits?: number) => string} */
export function showTime(ns, digits = 3) {
  return ns === null
    ? "?"
    : inUnits(
        ns,
        [
          [1e9, "s"],
          [1e6, "ms"],
          [1e3, "µs"],
          [1, "ns"],
        ],
        digits,
      );
}

// A moment, with enough digits to tell it from one that is `apart` away.
/** @type {(ns: number, apart: number) => string} */
export function showMoment(ns, apart) {
  if (!ns) return "0";
  return showTime(ns, Math.min(15, 3 + Math.max(0, Math.floor(Math.log10(ns / apart)))));
}

/** @type {(bytes: number) => string} */
export function showSize(bytes) {
  return inUnits(
    bytes,
    [
      [2 ** 30, "GiB"],
      [2 ** 20, "MiB"],
      [1024, "KiB"],
    ],
    3,
  );
}

/** @type {(part: number, whole: number) => string} */
export function showShare(part, whole) {
  const percent = whole ? (100 * part) / whole : 0;
  return percent && percent < 0.1 ? "under 0.1%" : `${percent.toFixed(1)}%`;
}

/** @type {(lines: TipLine[], x: number, y: number) => void} */
export function showTip(lines, x, y) {
  const tip = byId("tip");
  tip.replaceChildren(...lines.flatMap((line) => (line ? [element("div", "", line)] : [])));
  tip.hidden = false;
  tip.style.left = "0";
  const left = Math.min(x + 14, document.documentElement.clientWidth - tip.offsetWidth - 4);
  const below = y + 18 + tip.offsetHeight < window.innerHeight;
  tip.style.left = `${Math.max(4, left)}px`;
  tip.style.top = `${below ? y + 18 : y - 12 - tip.offsetHeight}px`;
}

export function hideTip() {
  byId("tip").hidden = true;
}

// Shows `describe()` while the element is pointed at or has the focus.
/** @type {(target: HTMLElement, describe: () => TipLine[]) => void} */
export function addTip(target, describe) {
  target.onpointermove = (event) => showTip(describe(), event.clientX, event.clientY);
  target.onfocus = () => {
    const box = target.getBoundingClientRect();
    showTip(describe(), box.left, Math.min(box.bottom, box.top + 20));
  };
  target.onpointerleave = target.onblur = hideTip;
}

/** @type {(id: string, text: string | null) => void} */
export function sayAbsent(id, text) {
  byId(id).hidden = !text;
  byId(id).textContent = text ?? "";
}
