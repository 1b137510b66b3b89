// The flame graph, with the outermost frames on top.
import { data, FRAME_TYPES, hasDurations, series } from "./data.js";
import { inRange } from "./range.js";
import { addTip, byId, element, sayAbsent, showFaults, showShare, showTime } from "./text.js";

const FRAME_HEIGHT = 18;
const NARROWEST_FRAME = 1.5;

const flameNodes = series.flames.keys;
const flameView = { figure: "faults", zoomed: flameNodes[0] };

// A node comes after its parent.
function linkFlames() {
  for (const node of flameNodes) {
    node.parent = node.parent === null ? null : flameNodes[node.parent];
    node.depth = node.parent ? node.parent.depth + 1 : 0;
    node.children = [];
    node.parent?.children.push(node);
  }
  for (const node of flameNodes) node.children.sort((a, b) => (a.name < b.name ? -1 : 1));
}

function sumFlames() {
  for (const node of flameNodes) Object.assign(node, { faults: 0, stall: 0, button: null });
  const add = (node, { faults, stall }) => {
    node.faults += faults;
    node.stall += stall;
  };
  for (const cell of inRange(series.flames.cells)) add(flameNodes[cell.id], cell);
  for (const node of flameNodes.slice(1).reverse()) add(node.parent, node);
}

function frameColour({ name, type }) {
  let shade = 0;
  for (let at = 0; at < name.length; at++) shade = (shade * 31 + name.charCodeAt(at)) % 1009;
  shade %= 16;
  if (type === FRAME_TYPES.user) return `hsl(${24 + shade * 1.5} 85% ${66 + shade / 2}%)`;
  return type === FRAME_TYPES.kernel ? `hsl(204 70% ${70 + shade / 2}%)` : "#c9ced6";
}

function describeFrame(node) {
  const [root] = flameNodes;
  return [
    node.name,
    `${showFaults(node.faults)} (${showShare(node.faults, root.faults)})`,
    hasDurations && `stalled for ${showTime(node.stall)} (${showShare(node.stall, root.stall)})`,
  ];
}

function zoomFlames(node) {
  flameView.zoomed = node;
  drawFlames();
  node.button?.focus();
}

function moveInFlames(node, event) {
  const shown = (nodes) => nodes.filter(({ button }) => button);
  const level = shown(flameNodes)
    .filter(({ depth }) => depth === node.depth)
    .sort((a, b) => a.left - b.left);
  const next = {
    ArrowUp: node.parent,
    ArrowDown: shown(node.children).sort((a, b) => b[flameView.figure] - a[flameView.figure])[0],
    ArrowLeft: level[level.indexOf(node) - 1],
    ArrowRight: level[level.indexOf(node) + 1],
  };
  if (event.key === "Escape") zoomFlames(flameNodes[0]);
  if (!(event.key in next)) return;
  event.preventDefault();
  next[event.key]?.button.focus();
}

function frameButton(node, left, width, pixels) {
  const button = element("button", "frame name", width * pixels > 22 ? node.name : "");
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
  const wanted = byId("search").value.toLowerCase();
  let matched = 0;
  for (const node of flameNodes) {
    const matches = Boolean(wanted && node.parent) && node.name.toLowerCase().includes(wanted);
    if (matches && !node.parent.covered) matched += node[flameView.figure];
    node.covered = matches || Boolean(node.parent?.covered);
    node.button?.classList.toggle("match", matches);
  }
  byId("flames").classList.toggle("searching", Boolean(wanted));
  byId("matched").value = wanted && `${showShare(matched, flameNodes[0][flameView.figure])} match`;
}

export function drawFlames() {
  const { figure } = flameView;
  const graph = byId("flames");
  const pixels = graph.clientWidth;
  const buttons = document.createDocumentFragment();
  sumFlames();
  if (!flameView.zoomed[figure]) flameView.zoomed = flameNodes[0];
  const whole = flameView.zoomed[figure];
  const waiting = whole ? [[flameView.zoomed, 0]] : [];
  let depth = 0;
  for (let node = flameView.zoomed.parent; node; node = node.parent) {
    buttons.append(frameButton(node, 0, 1, pixels));
  }
  for (const [node, left] of waiting) {
    let next = left;
    buttons.append(frameButton(node, left, node[figure] / whole, pixels));
    depth = node.depth;
    for (const child of node.children) {
      if ((child[figure] / whole) * pixels >= NARROWEST_FRAME) waiting.push([child, next]);
      next += child[figure] / whole;
    }
  }
  graph.style.height = `${(depth + 1) * FRAME_HEIGHT}px`;
  graph.replaceChildren(buttons);
  searchFlames();
}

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
  const figures = { "by-count": "faults", "by-stall": "stall" };
  linkFlames();
  sayAbsent("flames-absent", describeMissingStacks());
  byId("search").oninput = searchFlames;
  byId("by-stall").disabled = !hasDurations;
  for (const [id, figure] of Object.entries(figures)) {
    byId(id).onclick = () => {
      flameView.figure = figure;
      for (const other of Object.keys(figures))
        byId(other).setAttribute("aria-pressed", other === id);
      drawFlames();
    };
  }
}
