import { drawLatency, drawOverview, drawThreads } from "./charts.js";
import { data, hasDurations, hasTimes, series, sumOf } from "./data.js";
import { drawFlames, setUpFlames } from "./flames.js";
import { drawMap, setUpMap } from "./map.js";
import { inRange, isWhole, range, setUpRange } from "./range.js";
import { drawSummary } from "./summary.js";
import { drawTables } from "./tables.js";
import { byId, showCount, showFaults, showMoment, showTime } from "./text.js";

/** @type {() => string} */
function describeRange() {
  const cells = inRange(series.threads.cells);
  const [from, to] = [range.from, range.to].map((ns) => showMoment(ns, range.to - range.from));
  const major = sumOf(cells, "major");
  const figures = [
    showFaults(sumOf(cells, "faults")),
    major && `${showCount(major)} major`,
    hasDurations && `stalled for ${showTime(sumOf(cells, "stall"))}`,
  ];
  return `${isWhole() ? "Whole trace" : `${from} to ${to}`}: ${figures.filter(Boolean).join(", ")}`;
}

function drawExplorer() {
  if (!data.totals.matched) return;
  byId("selected").textContent = describeRange();
  drawOverview();
  drawMap();
  drawThreads();
  drawLatency();
  drawFlames();
  drawTables();
}

/** @type {(isDark: boolean) => void} */
function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  byId("theme").textContent = isDark ? "Light" : "Dark";
  byId("theme").onclick = () => setTheme(!isDark);
  drawExplorer();
}

function start() {
  const prefersDark = window.matchMedia("(prefers-color-scheme: dark)");
  let width = window.innerWidth;
  byId("explorer").hidden = !data.totals.matched;
  byId("threads-section").hidden = !hasTimes;
  range.onChange = drawExplorer;
  drawSummary();
  setUpRange();
  setUpMap();
  setUpFlames();
  setTheme(prefersDark.matches);
  prefersDark.onchange = () => setTheme(prefersDark.matches);
  // A phone's height changes whenever it scrolls.
  window.onresize = () => {
    if (width !== window.innerWidth) drawExplorer();
    width = window.innerWidth;
  };
}

start();
