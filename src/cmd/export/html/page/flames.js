// The flame graph, with the outermost frames on top.
import { data, FRAME_TYPES, hasDurations, series } from "./data.js";
import { inRange } from "./range.js";
import { addTip, byId, element, sayAbsent, showFaults, showShare, showTime } from "./text.js";

const FRAME_HEIGHT = 18;
const CHARACTER_PIXELS = 6.7;
const NARROWEST_FRAME = 1.5;
const NARROWEST_TO_SHOW_AT_ONCE = 8;

// A node comes after its parent.
/** @type {() => Flame[]} */
function linkFlames() {
  /** @type {Flame[]} */
  const nodes = [];
  for (const { name, type, parent: index } of series.flames.keys) {
    const parent = index === null ? null : nodes[index];
    const depth = parent ? parent.depth + 1 : 0;
    const node = {
      name,
      type,
      parent,
      depth,
      children: [],
      faults: 0,
      stall: 0,
      left: 0,
      button: null,
    };
    nodes.push(node);
    parent?.children.push(node);
  }
  for (const node of nodes) node.children.sort((a, b) => (a.name < b.name ? -1 : 1));
  return nodes;
}

const flameNodes = linkFlames();
/** @type {{ figure: Weight, zoomed: Flame }} */
const flameView = { figure: "faults", zoomed: flameNodes[0] };

/** @type {(node: Flame | null, more: Flame | Cell) => void} */
function addWeight(node, { faults, stall }) {
  if (!node) return;
  node.faults += faults;
  node.stall += stall ?? 0;
}

function sumFlames() {
  for (const node of flameNodes) Object.assign(node, { faults: 0, stall: 0, button: null });
  for (const cell of inRange(series.flames.cells)) addWeight(flameNodes[cell.id], cell);
  for (const node of [...flameNodes].reverse()) addWeight(node.parent, node);
}

// Namespaces go first, or every narrow C++ frame would read "v8::inte…".
/** @type {(name: string, pixels: number) => string} */
function fitName(name, pixels) {
  const room = pixels / CHARACTER_PIXELS - 1;
  let rest = name;
  while (rest.length > room && /^\w+::/.test(rest)) rest = rest.slice(rest.indexOf("::") + 2);
  return room < 3.5 ? "" : rest;
}

/** @type {(node: Flame) => string} */
function frameColour({ name, type }) {
  let shade = 0;
  for (let at = 0; at < name.length; at++) shade = (shade * 31 + name.charCodeAt(at)) % 1009;
  shade %= 16;
  if (type === FRAME_TYPES.user) return `hsl(${24 + shade * 1.5} 85% ${66 + shade / 2}%)`;
  return type === FRAME_TYPES.kernel ? `hsl(204 70% ${70 + shade / 2}%)` : "#c9ced6";
}

/** @type {(node: Flame) => TipLine[]} */
function describeFrame(node) {
  const [root] = flameNodes;
  return [
    node.name,
    `${showFaults(node.faults)} (${showShare(node.faults, root.faults)})`,
    hasDurations && `stalled for ${showTime(node.stall)} (${showShare(node.stall, root.stall)})`,
  ];
}

/** @type {(node: Flame) => void} */
function zoomFlames(node) {
  flameView.zoomed = node;
  drawFlames();
  node.button?.focus();
}

/** @type {(node: Flame, event: KeyboardEvent) => void} */
function moveInFlames(node, event) {
  /** @type {(nodes: Flame[]) => Flame[]} */
  const shown = (nodes) => nodes.filter(({ button }) => button);
  const level = shown(flameNodes)
    .filter(({ depth }) => depth === node.depth)
    .sort((a, b) => a.left - b.left);
  /** @type {Record<string, Flame | null | undefined>} */
  const next = {
    ArrowUp: node.parent,
    ArrowDown: shown(node.children).sort((a, b) => b[flameView.figure] - a[flameView.figure])[0],
    ArrowLeft: level[level.indexOf(node) - 1],
    ArrowRight: level[level.indexOf(node) + 1],
  };
  if (event.key === "Escape") zoomFlames(flameNodes[0]);
  if (!(event.key in next)) return;
  event.preventDefault();
  next[event.key]?.button?.focus();
}

/** @type {(node: Flame, left: number, width: number, pixels: number) => HTMLElement} */
function frameButton(node, left, width, pixels) {
  const button = element("button", "frame name", fitName(node.name, width * pixels));
  Object.assign(button.style, {
    left: `${100 * left}%`,
    width: `${100 * width}%`,
    top: `${node.depth * FRAME_HEIGHT}px`,
    background: frameColour(node),
  });
  button.setAttribute("aria-label", node.name);
  button.tabIndex = node === flameView.zoomed ? 0 : -1;
  button.onclick = () => zoomFlames(node);
  button.onkeydown = (event) => moveInFlames(node, event);
  addTip(button, () => describeFrame(node));
  return Object.assign(node, { button, left }).button;
}

function searchFlames() {
  const wanted = /** @type {HTMLInputElement} */ (byId("search")).value.toLowerCase();
  /** @type {Set<Flame | null>} */
  const covered = new Set();
  let matched = 0;
  for (const node of flameNodes) {
    const matches = Boolean(wanted && node.parent) && node.name.toLowerCase().includes(wanted);
    if (matches && !covered.has(node.parent)) matched += node[flameView.figure];
    if (matches || covered.has(node.parent)) covered.add(node);
    node.button?.classList.toggle("match", matches);
  }
  byId("flames").classList.toggle("searching", Boolean(wanted));
  byId("matched").textContent =
    wanted && `${showShare(matched, flameNodes[0][flameView.figure])} match`;
}

export function drawFlames() {
  const { figure } = flameView;
  const graph = byId("flames");
  const pixels = graph.clientWidth;
  const buttons = document.createDocumentFragment();
  sumFlames();
  if (!flameView.zoomed[figure]) flameView.zoomed = flameNodes[0];
  const whole = flameView.zoomed[figure];
  /** @type {[Flame, number][]} */
  const waiting = whole ? [[flameView.zoomed, 0]] : [];
  let [depth, wideDepth] = [0, 0];
  for (let node = flameView.zoomed.parent; node; node = node.parent) {
    buttons.append(frameButton(node, 0, 1, pixels));
  }
  for (const [node, left] of waiting) {
    let next = left;
    buttons.append(frameButton(node, left, node[figure] / whole, pixels));
    depth = node.depth;
    if ((node[figure] / whole) * pixels >= NARROWEST_TO_SHOW_AT_ONCE) wideDepth = depth;
    for (const child of node.children) {
      if ((child[figure] / whole) * pixels >= NARROWEST_FRAME) waiting.push([child, next]);
      next += child[figure] / whole;
    }
  }
  graph.style.height = `${(depth + 1) * FRAME_HEIGHT}px`;
  // A sliver can go far deeper than all the rest. Half a row shows that there is more to scroll to.
  byId("flames-window").style.maxHeight = `min(80vh, ${(wideDepth + 2.5) * FRAME_HEIGHT}px)`;
  graph.replaceChildren(buttons);
  searchFlames();
}

/** @type {() => string | null} */
function describeMissingStacks() {
  if (data.without_stack === data.totals.matched) {
    return (
      "This input has no call stacks, so only the functions that faulted are shown. " +
      "Record with -g or --call-graph dwarf."
    );
  }
  if (!data.without_stack) return null;
  return (
    `${showFaults(data.without_stack)} (${showShare(data.without_stack, data.totals.matched)}) ` +
    "kept no stack, and are under [no stack]."
  );
}

export function setUpFlames() {
  /** @type {Record<string, Weight>} */
  const figures = { "by-count": "faults", "by-stall": "stall" };
  sayAbsent("flames-absent", describeMissingStacks());
  byId("search").oninput = searchFlames;
  byId("by-stall").toggleAttribute("disabled", !hasDurations);
  for (const [id, figure] of Object.entries(figures)) {
    byId(id).onclick = () => {
      flameView.figure = figure;
      for (const other of Object.keys(figures)) byId(other).ariaPressed = `${other === id}`;
      drawFlames();
    };
  }
}
