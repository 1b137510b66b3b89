// The answer, first: totals, what they leave out, and the findings.
import { data, hasTimes } from "./data.js";
import { byId, capitalise, element, showCount, showFaults, showTime } from "./text.js";

function drawOrigin() {
  const began =
    data.began_ms && `${new Date(data.began_ms).toISOString().slice(0, 19).replace("T", " ")} UTC`;
  const parts = [
    data.host,
    data.kernel && `Linux ${data.kernel}`,
    data.arch,
    began,
    hasTimes && `${showTime(data.span_ns)} long`,
  ];
  const command = data.command ?? "";
  document.title = command ? `Page faults: ${command}` : "Page faults";
  byId("command").textContent = command.length > 160 ? `${command.slice(0, 160)}…` : command;
  byId("command").title = command;
  byId("origin").textContent = parts.filter(Boolean).join(" · ");
  byId("footer").textContent =
    `Made by pgflt ${data.version}. A question mark is a figure that wasn't measured.`;
}

function drawTotals() {
  const { totals } = data;
  /** @type {([string, string] | false | 0)[]} */
  const tiles = [
    ["Faults", showCount(totals.faults)],
    totals.matched !== totals.faults && ["Passed the filter", showCount(totals.matched)],
    ["Stall time", showTime(totals.stall_ns)],
    ["Minor", showCount(data.minor)],
    ["Major", showCount(data.major)],
    totals.unfinished && ["Unfinished", showCount(totals.unfinished)],
    totals.unknown && ["Of unknown type", showCount(totals.unknown)],
    ["Untraced", showCount(totals.untraced)],
    ["Lost", showCount(totals.lost)],
  ];
  byId("totals").append(
    ...tiles
      .filter((tile) => Array.isArray(tile))
      .map(([name, value]) =>
        element("div", "card", element("dt", "", name), element("dd", "", value)),
      ),
  );
}

function drawCoverage() {
  const remarks = data.remarks.flatMap((remark) =>
    remark && !remark.startsWith("tracing ")
      ? [`${capitalise(remark).replaceAll("\n", "; ")}.`]
      : [],
  );
  const notes = [data.coverage, ...remarks];
  byId("coverage").append(...notes.flatMap((note) => (note ? [element("p", "quiet", note)] : [])));
}

/** @type {(finding: Finding) => HTMLElement} */
function findingCard(finding) {
  const stall = finding.stall_ns === null ? "" : `, ${showTime(finding.stall_ns)}`;
  return element(
    "article",
    "card finding",
    element(
      "div",
      "heading",
      element("h2", "", finding.title),
      element("span", "quiet", `${showFaults(finding.faults)}${stall}`),
    ),
    element("p", "", [finding.evidence, finding.advice].filter(Boolean).join(" ")),
    finding.fix ? element("pre", "", finding.fix) : null,
  );
}

export function drawSummary() {
  const findings = byId("findings");
  drawOrigin();
  drawTotals();
  drawCoverage();
  if (!data.totals.matched) {
    const text = data.totals.faults ? "No faults passed the filter." : "This input has no faults.";
    findings.append(element("p", "card", text));
    return;
  }
  findings.append(...data.findings.map(findingCard));
  const none = data.unchecked
    ? "No findings among those checked."
    : "No findings: nothing here stands out.";
  if (!data.findings.length) findings.append(element("p", "", none));
  if (data.unchecked) findings.append(element("p", "quiet", data.unchecked));
}
