// The top of the page: what was found, whether the job passed, and what ran.
import { element, folded } from "../dom";
import type { Selection } from "../model/selection";
import { baseName, clipped, count, ending, printable, sample } from "../words";

const capitalized = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

export function verdict(selection: Selection, controls: HTMLElement): HTMLElement {
  const { report, verdict: words } = selection.data;
  const { processes } = report;
  const text = capitalized(words.headline);
  const outcome =
    words.outcome !== "" &&
    element(
      "span",
      { id: "gate", class: `badge ${report.gate.failed ? "error" : "good"}` },
      capitalized(words.outcome),
    );
  const [busiest] = [...processes].sort((a, b) => b.calls - a.calls);
  const [program = "", ...rest] = busiest?.command ?? [];
  const command = [baseName(program), ...rest].join(" ");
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
  return element(
    "header",
    words.tone,
    element("div", "bar", element("span", "brand", "culprit"), element("h1", {}, text), outcome, controls),
    element(
      "p",
      "run",
      element("code", {}, folded(command, 120)),
      run.map((fact) => fact && element("span", {}, fact)),
    ),
    report.caveats.length > 0 &&
      element("p", { id: "caveats", class: "notice warning" }, folded(`Incomplete: ${report.caveats.join("; ")}`, 600)),
    words.not_checked !== "" && element("p", "faint", words.not_checked),
  );
}
