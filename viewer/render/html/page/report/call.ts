// One call in words.
import { button, type Child, element, facts, folded } from "../dom";
import type { Call, Process, Work } from "../model/process";
import type { Selection } from "../model/selection";
import { clipped, duration, number, place, seconds } from "../words";
import { placeTag, stackBlock } from "./stack";

export const workName = (call: Call) => call.kernel || call.api;

/** The class that colours a call wherever it is shown. */
export function toneOf(call: Call): string {
  if (call.outcome !== "returned") return "error";
  return call.wait?.hidden ? "warning" : "";
}

export function resultOf(call: Call): string {
  if (call.outcome === "unfinished") return "never returned";
  if (call.wait) return `${call.wait.hidden ? "hidden wait" : "waited"} ${duration(call.wait.ns)}`;
  return /success$/i.test(call.result) ? "" : call.result;
}

export function workText(call: Call, work: Work): string {
  if (work.ran) {
    const queued = duration(Math.max(0, work.ran.start - call.start));
    return `ran for ${duration(work.ran.end - work.ran.start)}, starting ${queued} after the call`;
  }
  return {
    finished: work.finishedBy ? `finished within ${duration(work.finishedBy - call.start)} of the call` : "finished",
    running: "first in line, and not finished",
    pending: "not started",
    unproven: "never proven finished",
  }[work.state];
}

export function callLink(selection: Selection, call: Call): HTMLElement {
  const text = clipped(workName(call), 60) + (call.site ? ` at ${place(call.site)}` : "");
  return button("link", () => selection.showCall(call), text);
}

export function callDetail(selection: Selection, process: Process, call: Call): Child {
  const awaited = call.wait && process.find(call.wait.call);
  const waitedFor = call.wait && [
    awaited ? callLink(selection, awaited) : `call ${number(call.wait.call)}`,
    ` on stream ${call.wait.stream}`,
  ];
  return [
    element(
      "div",
      "bar",
      element("strong", {}, `Call ${number(call.number)}: ${call.api}`),
      placeTag(call.site),
      resultOf(call) && element("span", `badge ${toneOf(call)}`, resultOf(call)),
      element(
        "span",
        "faint",
        `at ${seconds(call.start)} for ${duration(call.end - call.start)}, thread ${call.thread}`,
      ),
    ),
    facts([
      ["Kernel", call.fullKernel && element("code", {}, folded(call.fullKernel, 120))],
      ["Arguments", call.arguments],
      ["On the GPU", call.work && workText(call, call.work)],
      ["Waited for", waitedFor],
      ["Range", process.rangesOf(call).join(" > ")],
    ]),
    // The finding's own panel has this stack already.
    (call.number !== selection.finding?.call || process.index !== selection.finding.process) &&
      stackBlock(process.stackOf(call)),
  ];
}
