// The top of the page: what was found, whether the job passed, and what ran.
import { element, folded } from "../dom";
import type { Report } from "../model/data";
import { needsAttention, type Selection } from "../model/selection";
import { baseName, clipped, count, ending, printable, sample } from "../words";

function headline({ data: { report }, findings }: Selection): [tone: string, text: string] {
  const soFar = report.processes.some((process) => process.ending === "running") ? " so far" : "";
  const tally = (["error", "warning", "note"] as const)
    .map((severity) => {
      const found = findings.filter((finding) => finding.severity === severity && needsAttention(finding));
      return [severity, found.length] as const;
    })
    .filter(([, found]) => found > 0);
  if (tally[0]) return [tally[0][0], tally.map(([severity, found]) => count(found, severity)).join(", ") + soFar];
  if (!report.complete) return ["warning", "This trace cannot vouch for the run"];
  const accepted = findings.some((finding) => finding.severity !== "note");
  return ["good", `No ${accepted ? "new " : ""}errors or warnings${soFar}`];
}

function outcome({ gate, findings }: Report): HTMLElement | undefined {
  if (gate.fail_on.length === 0 && !gate.failed) return undefined;
  const rule = `fail-on ${gate.fail_on.join(",")}`;
  const noun = gate.baseline ? "new finding" : "finding";
  const failing = findings.filter((finding) => finding.fails).length;
  let cause = failing > 0 ? `${count(failing, noun)} matched ${rule}` : `no ${noun} matched ${rule}`;
  if (gate.failed && failing === 0) {
    cause = count(gate.unused_suppressions.length, "unused suppression");
    if (gate.unchecked_ranges.length > 0) cause = "a no-sync range was never checked";
    if (gate.unproven) cause = `an incomplete trace cannot pass ${rule}`;
  }
  const label = gate.failed ? "Failed: " : failing > 0 ? "" : "Passed: ";
  return element("span", { id: "gate", class: `badge ${gate.failed ? "error" : "good"}` }, label + cause);
}

export function verdict(selection: Selection, controls: HTMLElement): HTMLElement {
  const { report } = selection.data;
  const { processes } = report;
  const [tone, text] = headline(selection);
  const [busiest] = [...processes].sort((a, b) => b.calls - a.calls);
  const [program = "", ...words] = busiest?.command ?? [];
  const command = [baseName(program), ...words].join(" ");
  document.title = printable(`${text} · ${clipped(command, 60)} · culprit`);

  const total = (field: "calls" | "launches") => processes.reduce((sum, process) => sum + process[field], 0);
  const distinct = (texts: string[]) => sample([...new Set(texts)], 2);
  const run = [
    processes.length > 1 && count(processes.length, "process"),
    count(total("calls"), "CUDA call"),
    count(total("launches"), "launch"),
    distinct(processes.flatMap((process) => process.gpus.map((gpu) => gpu.name))),
    distinct(processes.map(ending)),
  ];
  const unchecked =
    "Not checked: the inside of kernels (use compute-sanitizer), host reads (AddressSanitizer), numerics (your tests).";
  return element(
    "header",
    tone,
    element("div", "bar", element("span", "brand", "culprit"), element("h1", {}, text), outcome(report), controls),
    element(
      "p",
      "run",
      element("code", {}, folded(command, 120)),
      run.map((fact) => fact && element("span", {}, fact)),
    ),
    report.caveats.length > 0 &&
      element("p", { id: "caveats", class: "notice warning" }, folded(`Incomplete: ${report.caveats.join("; ")}`, 600)),
    tone === "good" && element("p", "faint", unchecked),
  );
}
