// The selected finding: what happened, where, the evidence, and what to do.
import { button, type Child, element, fill, folded } from "../dom";
import { at, type Finding, type Related } from "../model/data";
import type { Selection } from "../model/selection";
import { bytes, clipped, duration, number, place, processName, sample } from "../words";
import { sourceBlock, stackBlock } from "./stack";

const MOST_EQUALS = 8;

function badges(finding: Finding): Child {
  const plain = [
    finding.count > 1 && `${number(finding.count)} times`,
    Boolean(finding.bytes) && bytes(finding.bytes ?? 0),
    Boolean(finding.waited_ns) && `host waited ${duration(finding.waited_ns ?? 0)}`,
    finding.gpu_idle_ns !== undefined && `GPU then idle ${duration(finding.gpu_idle_ns)}`,
    finding.exact !== undefined && (finding.exact ? "the launch is proven" : "one of several suspects"),
    finding.known && "in the baseline",
  ];
  return [
    element("span", `badge ${finding.severity}`, `${finding.severity}: ${finding.kind}`),
    finding.fails && element("span", "badge error", "fails the job"),
    plain.map((text) => text && element("span", "badge", text)),
  ];
}

function context(selection: Selection, finding: Finding): string[] {
  const { processes } = selection.data.report;
  const names = finding.processes.map((index) => processName(at(processes, index)));
  return [
    finding.ranges.length > 0 && `in range ${finding.ranges.join(" > ")}`,
    finding.tests.length > 0 && `in ${finding.tests.length > 1 ? "tests" : "test"} ${finding.tests.join(", ")}`,
    names.length > 1 && `in ${sample(names, 16)}`,
    finding.reason !== undefined && `suppressed: ${finding.reason}`,
  ].filter((line) => line !== false);
}

function deviceSite({ device_site: device }: Finding): Child {
  if (!device) return undefined;
  const index = (name: string, values?: number[]) => (values ? `, ${name} (${values.join(", ")})` : "");
  return sourceBlock(
    device.site,
    `, on the GPU${index("block", device.block)}${index("in the warp of thread", device.thread)}`,
  );
}

/** The site, or every suspect that nothing tells apart from it. */
function sites({ site, call, tied = [] }: Finding): Child {
  const lines = [...new Map(tied.map((equal) => [place(equal.site) + equal.kernel, equal])).values()];
  return [
    tied[0]?.call !== call && sourceBlock(site),
    lines.slice(0, MOST_EQUALS).map((equal) => sourceBlock(equal.site, `: ${clipped(equal.kernel || equal.api, 60)}`)),
    lines.length > MOST_EQUALS && element("p", "faint", `and ${number(lines.length - MOST_EQUALS)} more`),
  ];
}

function relatedLink(selection: Selection, finding: Finding, related: Related): HTMLElement {
  const shown = selection.process?.find(related.call);
  const text = [
    element("span", "faint", `${related.role.replace(/-/g, " ")} `),
    clipped(shown?.kernel || related.kernel || related.api, 60),
    ` at ${place(related.site)}`,
  ];
  const show = () => {
    selection.showProcess(finding.process);
    const call = selection.process?.find(related.call);
    if (call) selection.showCall(call);
  };
  return shown ? button("related", show, text) : element("span", "related", text);
}

export function findingPanel(selection: Selection): HTMLElement {
  const panel = element("section", { id: "finding", "aria-label": "Selected finding", "aria-live": "polite" });
  panel.hidden = true;
  selection.on(["finding"], () => {
    const { finding } = selection;
    if (!finding) return;
    panel.hidden = false;
    panel.className = `card ${finding.severity}`;
    const lines = [...finding.evidence, ...context(selection, finding)];
    fill(
      panel,
      element("div", "bar", badges(finding)),
      element("h2", {}, folded(finding.message, 300)),
      sites(finding),
      finding.native_site && sourceBlock(finding.native_site),
      deviceSite(finding),
      element(
        "ul",
        {},
        lines.map((line) => element("li", {}, folded(line, 300))),
      ),
      finding.advice && element("p", "notice good", element("strong", {}, "Next: "), folded(finding.advice, 600)),
      element(
        "div",
        "bar",
        finding.related.map((related) => relatedLink(selection, finding, related)),
      ),
      stackBlock(finding.stack),
    );
    if (panel.getBoundingClientRect().top < 0) scrollTo(0, 0);
  });
  // It is about a process that is no longer on show.
  selection.on(["process"], () => {
    panel.hidden = !selection.finding;
  });
  return panel;
}
