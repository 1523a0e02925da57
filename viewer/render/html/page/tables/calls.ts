// The selected process's calls.
import { button, choice, element, fill } from "../dom";
import { at } from "../model/data";
import type { Call } from "../model/process";
import type { Selection } from "../model/selection";
import { resultOf, toneOf } from "../report/call";
import { placeTag } from "../report/stack";
import { clipped, duration, number, place, seconds } from "../words";
import { Table } from "./table";

export function callTable(selection: Selection): HTMLElement {
  const atFinding = ({ siteKey, api }: Call) =>
    siteKey === selection.finding?.site_key && api === selection.finding.api;
  const filters: [string, (call: Call) => boolean][] = [
    [
      "All but plain getters",
      (call) => call.site !== undefined || call.kind !== "other" || call.outcome !== "returned",
    ],
    ["All calls", () => true],
    ["GPU work", (call) => call.kind === "launch" || call.kind === "copy"],
    ["Creations and releases", (call) => call.kind === "lifetime"],
    ["Waits", (call) => call.wait !== undefined],
    ["Hidden waits", (call) => Boolean(call.wait?.hidden)],
    ["Failed or unfinished", (call) => call.outcome !== "returned"],
    ["At the finding's site", atFinding],
  ];
  const filter = choice(
    "Which calls",
    filters.map(([name]) => name),
    () => load(),
  );
  const table = new Table<Call>(
    {
      id: "calls",
      searchLabel: "Search functions, kernels, sites, addresses, ranges",
      texts: (call) => [
        call.api,
        call.kernel,
        call.fullKernel,
        resultOf(call),
        String(call.number),
        number(call.number),
        call.arguments,
        call.result,
        call.site ? place(call.site) : "",
        call.site?.function ?? "",
        String(call.thread),
        ...(selection.process?.rangesOf(call) ?? []),
      ],
      rowClass: toneOf,
      columns: [
        {
          title: "Call",
          class: "number",
          order: (call) => call.number,
          cell: (call) => button("link", () => selection.showCall(call), number(call.number)),
        },
        { title: "Time", class: "number", cell: (call) => seconds(call.start) },
        { title: "Thread", class: "number", order: (call) => call.thread, cell: (call) => String(call.thread) },
        { title: "Function", class: "name", cell: (call) => call.api },
        {
          title: "Arguments",
          class: "arguments",
          cell: (call) => [call.kernel && `${clipped(call.kernel, 70)} `, element("span", "faint", call.arguments)],
        },
        { title: "Site", class: "name", cell: (call) => placeTag(call.site) },
        {
          title: "Took",
          class: "number",
          order: (call) => call.end - call.start,
          cell: (call) => duration(call.end - call.start),
        },
        { title: "Result", class: "name toned", cell: resultOf },
      ],
    },
    filter,
  );
  const remark = element("p", "faint");
  function load() {
    const { calls = [], summary } = selection.process ?? {};
    const rest = (summary?.calls ?? 0) - calls.length;
    fill(remark, rest > 0 && `${number(rest)} summarised calls are not in this table. "culprit log" lists every call.`);
    table.setRows(calls.filter(at(filters, filter.selectedIndex)[1]));
    table.reveal(selection.call);
  }
  selection.on(["process", "finding"], load);
  selection.on(["call"], () => table.reveal(selection.call));
  load();
  return element("div", {}, table.element, remark);
}
