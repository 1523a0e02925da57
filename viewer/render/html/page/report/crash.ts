// Where a process stood when it faulted, hung or was killed: its streams' work and its last calls.
import { button, type Child, element, fill } from "../dom";
import type { StreamStatus } from "../model/data";
import type { Call, Process, WorkState } from "../model/process";
import type { Selection } from "../model/selection";
import { clipped, number, processName } from "../words";
import { callLink, resultOf, toneOf } from "./call";
import { placeTag } from "./stack";

const LAST_CALLS = 10;
const FEW = 3;

function streamRow(selection: Selection, process: Process, status: StreamStatus): HTMLElement {
  const work = process.workByStream.get(status.stream) ?? [];
  const cell = (state: WorkState, least: number) => {
    const calls = work.filter((call) => call.work.state === state);
    const total = Math.max(least, calls.length);
    const distinct = [...new Map([...calls].reverse().map((call) => [call.siteKey + call.kernel, call])).values()];
    const shown = state === "finished" ? calls.slice(-1) : distinct.sort((a, b) => a.number - b.number).slice(0, FEW);
    const links = shown.map((call) => element("div", {}, callLink(selection, call)));
    const remark = state === "finished" && shown.length > 0 && element("span", "faint", ", last:");
    return element("td", total > 0 ? state : "faint", element("strong", {}, number(total)), remark, links);
  };
  return element(
    "tr",
    {},
    element("th", { scope: "row" }, status.name),
    cell("finished", status.finished),
    cell("running", status.running.length),
    cell("pending", status.not_started),
  );
}

/** The numbers of the call to blame, or of all that are equally suspect. */
function accused({ stoppedBy }: Process): number[] {
  const equals = stoppedBy?.tied?.filter((equal) => equal.role === "suspect") ?? [];
  return stoppedBy ? [stoppedBy.call, ...equals.map((equal) => equal.call)] : [];
}

function callRow(selection: Selection, process: Process, call: Call): HTMLElement {
  const blamed = accused(process).includes(call.number);
  return element(
    "tr",
    blamed ? "blamed" : "",
    element(
      "td",
      "number",
      button("link", () => selection.showCall(call), number(call.number)),
    ),
    element("td", {}, call.api, call.kernel && element("span", "faint", ` ${clipped(call.kernel, 60)}`)),
    element("td", {}, placeTag(call.site)),
    element(
      "td",
      `toned ${blamed ? "error" : toneOf(call)}`,
      resultOf(call) || (blamed && (process.stoppedBy?.exact === false ? "a suspect" : "to blame")),
    ),
  );
}

/** Up to the call that saw the failure. The one to blame and those that never returned are always among them. */
function lastCalls(process: Process): Call[] {
  const last = Math.max(process.reportingCall()?.number ?? 0, process.stoppedBy?.call ?? 0) || Number.POSITIVE_INFINITY;
  const before = process.calls.slice(0, process.position(last + 1));
  const telling = before.filter(
    (call) => call.site !== undefined || call.kind === "order" || call.outcome !== "returned",
  );
  const numbers = [...accused(process).slice(0, LAST_CALLS), ...process.summary.open_calls.map((open) => open.call)];
  const named = numbers.flatMap((call) => process.find(call) ?? []);
  return [...new Set([...named, ...telling.slice(-LAST_CALLS)])].sort((a, b) => a.number - b.number);
}

function table(id: string, caption: string, columns: string[], rows: HTMLElement[]): Child {
  const head = element(
    "tr",
    {},
    columns.map((column) => element("th", { scope: "col" }, column)),
  );
  const body = element("tbody", {}, rows);
  return rows.length > 0 && element("table", { id }, element("caption", {}, caption), element("thead", {}, head), body);
}

export function crashPanel(selection: Selection): HTMLElement {
  const panel = element("section", { id: "crash", class: "card" });
  panel.hidden = true;
  selection.on(["process"], () => {
    const { process } = selection;
    const summary = process?.summary;
    panel.hidden = !process?.calls.length || (!process.stoppedBy && summary?.ending === "exited");
    if (!process || panel.hidden) return;
    const stopped = process.summary.ending === "running" && !process.stoppedBy ? "stands now" : "stopped";
    fill(
      panel,
      element("h2", {}, `Where ${processName(process.summary)} ${stopped}`),
      table(
        "streams",
        "Each stream's work",
        ["Stream", "Finished", "Running", "Pending"],
        process.statuses.map((status) => streamRow(selection, process, status)),
      ),
      table(
        "last-calls",
        "The last calls",
        ["Call", "Function", "Site", "Result"],
        lastCalls(process).map((call) => callRow(selection, process, call)),
      ),
    );
  });
  return panel;
}
