// Numbers as people read them, and elements whose contents are only ever text.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  if (tag === "button") made.type = "button";
  made.append(...children.filter((child) => child !== null));
  return made;
}

export function showCount(count) {
  return count === null ? "?" : count.toLocaleString("en-US");
}

export function showFaults(count) {
  return `${showCount(count)} fault${count === 1 ? "" : "s"}`;
}

function inUnits(value, units, digits) {
  const [size, unit] = units.find(([least]) => value >= least) ?? units.at(-1);
  return `${Number((value / size).toPrecision(digits))} ${unit}`;
}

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
export function showMoment(ns, apart) {
  if (!ns) return "0";
  return showTime(ns, Math.min(15, 3 + Math.max(0, Math.floor(Math.log10(ns / apart)))));
}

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

export function showShare(part, whole) {
  const percent = whole ? (100 * part) / whole : 0;
  return percent && percent < 0.1 ? "under 0.1%" : `${percent.toFixed(1)}%`;
}

export function showTip(lines, x, y) {
  const tip = byId("tip");
  tip.replaceChildren(...lines.filter(Boolean).map((line) => element("div", "", line)));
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
export function addTip(target, describe) {
  target.onpointermove = (event) => showTip(describe(), event.clientX, event.clientY);
  target.onfocus = () => {
    const box = target.getBoundingClientRect();
    showTip(describe(), box.left, Math.min(box.bottom, box.top + 20));
  };
  target.onpointerleave = target.onblur = hideTip;
}

export function sayAbsent(id, text) {
  byId(id).hidden = !text;
  byId(id).textContent = text ?? "";
}
