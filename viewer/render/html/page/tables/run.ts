// The run itself: the waits that it asked for, its processes, and the rules by which it was judged.
import { button, type Child, element, facts, folded } from "../dom";
import type { ProcessSummary, Report } from "../model/data";
import type { Selection } from "../model/selection";
import { placeTag } from "../report/stack";
import { duration, ending, number, place, processName } from "../words";
import { Table } from "./table";

export function syncTable({ data: { report } }: Selection): HTMLElement {
  const table = new Table<Report["syncs"][number]>({
    id: "syncs",
    searchLabel: "Search functions and sites",
    texts: (sync) => [sync.api, place(sync.site)],
    columns: [
      { title: "Function", class: "name", cell: (sync) => sync.api },
      { title: "Site", class: "name", cell: (sync) => placeTag(sync.site) },
      { title: "Source", cell: (sync) => element("code", {}, folded(sync.site.source?.trim() ?? "", 120)) },
      { title: "Calls", class: "number", order: (sync) => sync.count, cell: (sync) => number(sync.count) },
      { title: "Waited", class: "number", order: (sync) => sync.waited_ns, cell: (sync) => duration(sync.waited_ns) },
    ],
  });
  table.setRows(report.syncs);
  const remark = "The program asked for these waits by name, so they are no findings.";
  return element("div", {}, table.element, element("p", "faint", remark));
}

function machine(process: ProcessSummary): string {
  const { host, gpus, driver_version: driver, runtime_version: runtime } = process;
  const parts = [host, ...gpus.map((gpu) => gpu.name), driver && `driver ${driver}`, runtime && `runtime ${runtime}`];
  return parts.filter(Boolean).join(", ");
}

function lines(texts: string[]): Child {
  return texts.length > 0 && texts.map((text) => element("div", {}, folded(text, 300)));
}

export function runFacts(selection: Selection): HTMLElement {
  const { report } = selection.data;
  const { gate, processes } = report;
  const open = (process: ProcessSummary) => () => selection.showProcess(processes.indexOf(process));
  const table = new Table<ProcessSummary>({
    id: "processes",
    searchLabel: "Search processes",
    texts: (process) => [processName(process), process.host, ending(process), ...process.command],
    columns: [
      { title: "Process", class: "name", cell: (process) => button("link", open(process), processName(process)) },
      { title: "Command", cell: (process) => element("code", {}, folded(process.command.join(" "), 120)) },
      { title: "Calls", class: "number", order: (process) => process.calls, cell: (process) => number(process.calls) },
      { title: "Ending", class: "name", cell: ending },
      { title: "Machine", cell: machine },
      { title: "Seen through", cell: (process) => process.sources.join(", ") },
    ],
  });
  table.setRows(processes);
  const rules = facts([
    ["Remarks", lines(report.remarks)],
    ["Settings", gate.settings],
    ["Baseline", gate.baseline],
    ["No longer found", lines(gate.gone.map(({ kind, site }) => `${kind} at ${place(site)}`))],
    ["Unused suppressions", lines(gate.unused_suppressions.map((it) => `${it.file}:${it.line} (${it.reason})`))],
    ["Unchecked ranges", lines(gate.unchecked_ranges)],
    ["Trace", folded(report.traces.join(", "), 300)],
    ["Written by", `culprit ${report.version}`],
  ]);
  rules.classList.add("listed");
  return element("div", {}, table.element, rules);
}
