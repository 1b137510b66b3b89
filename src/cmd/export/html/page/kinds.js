// What each kind of fault means, and its colour in every chart.
import { data, series, sumBy } from "./data.js";
import { element, showCount } from "./text.js";

/** @type {Record<string, [colour: string, meaning: string] | undefined>} */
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
const SPARE_COLOURS = ["shared", "unfinished", "protection", "zero", "copied", "file", "waited"];

/** @type {(kind: number) => [colour: string, meaning: string]} */
const kindStyle = (kind) => KINDS[data.kinds[kind]] ?? ["unknown", "the input says too little"];

// There are more kinds than colours that everyone can tell apart. Of two kinds that want one
// colour, the rarer takes a colour that this trace doesn't use, while there is one.
/** @type {() => Map<number, string>} */
function chooseColours() {
  const kinds = sumBy(series.threads.cells, "kind").map(({ id }) => id);
  const wanted = kinds.map((kind) => kindStyle(kind)[0]);
  const spare = SPARE_COLOURS.filter((name) => !wanted.includes(name));
  return new Map(
    wanted.map((name, rank) => [
      kinds[rank],
      wanted.indexOf(name) < rank ? (spare.shift() ?? name) : name,
    ]),
  );
}

const kindColours = chooseColours();
const kindOrder = [...kindColours.keys()];

// Stacked kinds keep one order, with the trace's commonest first.
/** @type {(kinds: Sum[]) => Sum[]} */
export function inKindOrder(kinds) {
  return kinds.sort((a, b) => kindOrder.indexOf(a.id) - kindOrder.indexOf(b.id));
}

/** @type {(kind: number) => string} */
export const kindColour = (kind) => kindColours.get(kind) ?? "unknown";

/** @type {(kind: number) => string} */
export const kindMeaning = (kind) => kindStyle(kind)[1];

/** @type {(className: string, kind: number) => HTMLSpanElement} */
export function kindPatch(className, kind) {
  const patch = element("span", className);
  patch.style.background = `var(--${kindColour(kind)})`;
  return patch;
}

/** @type {(cells: KindCell[]) => string} */
export function describeKinds(cells) {
  return sumBy(cells, "kind")
    .map(({ id, faults }) => `${data.kinds[id]} ${showCount(faults)}`)
    .join(" · ");
}
