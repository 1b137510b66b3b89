// The stand-alone flame graph's zoom and search. Without them it is still a whole picture.
const MARGIN = 10;
const FULL_WIDTH = 1180;
const CHARACTER_WIDTH = 7.3;
const SLACK = 0.01;

/**
 * @typedef {{ group: Element, box: Element, label: Element, name: string }} Parts
 * @typedef {Parts & Record<"x" | "y" | "width", number>} Frame
 */

/** @type {(group: Element) => Frame} */
function readFrame(group) {
  const [title, box, label] = group.children;
  const [x, y, width] = ["x", "y", "width"].map((name) => Number(box.getAttribute(name)));
  const name = title.textContent.slice(0, title.textContent.lastIndexOf(" ("));
  return { group, box, label, name, x, y, width };
}

/** @type {(inner: Frame, outer: Frame) => boolean} */
function isWithin(inner, outer) {
  return (
    inner.y <= outer.y &&
    inner.x >= outer.x - SLACK &&
    inner.x + inner.width <= outer.x + outer.width + SLACK
  );
}

/** @type {(frames: Frame[], target: Frame) => void} */
function zoomTo(frames, target) {
  const scale = (target === frames[0] ? target.width : FULL_WIDTH) / target.width;
  for (const frame of frames) {
    const isCaller = frame !== target && isWithin(target, frame);
    const x = isCaller ? MARGIN : MARGIN + (frame.x - target.x) * scale;
    const width = isCaller ? FULL_WIDTH : frame.width * scale;
    const fits = width > 4 * CHARACTER_WIDTH ? Math.floor((width - 6) / CHARACTER_WIDTH) : 0;
    const cut = fits ? `${frame.name.slice(0, fits - 1)}…` : "";
    frame.group.classList.toggle("outside", !isCaller && !isWithin(frame, target));
    frame.box.setAttribute("x", `${x}`);
    frame.box.setAttribute("width", `${width}`);
    frame.label.setAttribute("x", `${x + 3}`);
    frame.label.textContent = frame.name.length > fits ? cut : frame.name;
  }
}

const allFrames = [...document.querySelectorAll(".graph")].flatMap((graph) => {
  const frames = [...graph.children].map(readFrame);
  for (const frame of frames) frame.group.addEventListener("click", () => zoomTo(frames, frame));
  return frames;
});

const search = document.createElementNS("http://www.w3.org/2000/svg", "text");
const place = { class: "search", x: MARGIN + FULL_WIDTH, y: 56, "text-anchor": "end" };
for (const [name, value] of Object.entries(place)) search.setAttribute(name, `${value}`);
search.textContent = "Search…";
search.onclick = () => {
  const wanted = (window.prompt("Show the frames whose names hold:") ?? "").toLowerCase();
  for (const { group, name } of allFrames) {
    group.classList.toggle("dim", !name.toLowerCase().includes(wanted));
  }
};
document.documentElement.append(search);
