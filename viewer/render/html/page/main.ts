import { button, element, fill } from "./dom";
import { type Data, unpack } from "./model/data";
import { needsAttention, Selection } from "./model/selection";
import { crashPanel } from "./report/crash";
import { findingPanel } from "./report/finding";
import { findingList } from "./report/finding_list";
import { verdict } from "./report/verdict";
import { callTable } from "./tables/calls";
import { kernelTable } from "./tables/kernels";
import { liveObjects } from "./tables/live";
import { memory } from "./tables/memory";
import { runFacts, syncTable } from "./tables/run";
import { tabs } from "./tables/tabs";
import { timelinePanel } from "./timeline/panel";

function themeSwitch(selection: Selection): HTMLElement {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const root = document.documentElement;
  const toggle = button("", () => apply(root.dataset.theme !== "dark"));
  function apply(dark: boolean) {
    root.dataset.theme = dark ? "dark" : "light";
    fill(toggle, dark ? "Light theme" : "Dark theme");
    selection.announce("theme");
  }
  system.addEventListener("change", () => apply(system.matches));
  apply(system.matches);
  return toggle;
}

/** The address names the finding on show, so that a link can lead to it. */
function followAddress(selection: Selection): void {
  const named = () => selection.findings[Number(/^#finding-(\d+)$/.exec(location.hash)?.[1]) - 1];
  const first = named() ?? selection.findings.find(needsAttention);
  const calls = selection.data.report.processes.map((process) => process.calls);
  if (first) selection.showFinding(first);
  else if (calls.length > 0) selection.showProcess(calls.indexOf(calls.reduce((a, b) => Math.max(a, b))));

  addEventListener("hashchange", () => {
    const finding = named();
    if (finding && finding !== selection.finding) selection.showFinding(finding);
  });
  selection.on(["finding"], () => {
    if (selection.finding) location.replace(`#finding-${selection.findings.indexOf(selection.finding) + 1}`);
  });
}

function show(data: Data): void {
  const selection = new Selection(data);
  const header = verdict(selection, themeSwitch(selection));
  const tables = tabs([
    ["Calls", () => callTable(selection)],
    ["Kernels", () => kernelTable(selection)],
    ["Memory", () => memory(selection)],
    ["Live objects", () => liveObjects(selection)],
    ["Requested waits", () => syncTable(selection)],
    ["Run", () => runFacts(selection)],
  ]);
  const main = element("main", {}, findingPanel(selection), timelinePanel(selection), crashPanel(selection), tables);
  fill(document.body, header, element("div", "columns", findingList(selection), main));
  followAddress(selection);
}

async function start(): Promise<void> {
  const plain = document.getElementById("plain") as HTMLElement;
  const reason = document.getElementById("plain-reason") as HTMLElement;
  plain.hidden = true;
  try {
    show(await unpack(document.getElementById("data")?.textContent ?? ""));
  } catch (problem) {
    fill(reason, `This is the text report, because the rest of the page could not be read: ${problem}`);
    plain.hidden = false;
    fill(document.body, plain);
    throw problem;
  }
}

void start();
