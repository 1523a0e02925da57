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
import { clipped } from "./words";

const THEME = "culprit-theme";

/** A sandboxed frame has no storage, and throws when it is asked for. */
function stored<Result>(use: (storage: Storage) => Result): Result | undefined {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

function themeSwitch(selection: Selection): HTMLElement {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const root = document.documentElement;
  const toggle = button("", () => {
    apply(root.dataset.theme !== "dark");
    stored((storage) => storage.setItem(THEME, root.dataset.theme ?? ""));
  });
  function apply(dark: boolean) {
    root.dataset.theme = dark ? "dark" : "light";
    fill(toggle, dark ? "Light theme" : "Dark theme");
    selection.announce("theme");
  }
  const follow = () =>
    apply((stored((storage) => storage.getItem(THEME)) ?? (system.matches ? "dark" : "")) === "dark");
  system.addEventListener("change", follow);
  follow();
  return toggle;
}

/** The address names the finding on show, so that a link can lead to it. */
function followAddress(selection: Selection, notice: HTMLElement): void {
  function follow(): boolean {
    const asked = /^#finding-(.*)$/.exec(location.hash)?.[1];
    const finding = selection.findings[Number(asked) - 1];
    if (finding && finding === selection.finding) return true;
    notice.hidden = asked === undefined || finding !== undefined;
    fill(notice, `There is no finding ${clipped(asked ?? "", 20)}: this report has ${selection.findings.length}.`);
    if (!finding) return false;
    selection.showFinding(finding);
    const panel = document.getElementById("finding");
    if (panel && panel.getBoundingClientRect().top > innerHeight / 2) panel.scrollIntoView();
    return true;
  }
  if (!follow()) {
    const first = selection.findings.find(needsAttention);
    const calls = selection.data.report.processes.map((process) => process.calls);
    if (first) selection.showFinding(first);
    else if (calls.length > 0) selection.showProcess(calls.indexOf(calls.reduce((a, b) => Math.max(a, b))));
  }

  addEventListener("hashchange", follow);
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
  const notice = element("p", { id: "no-such-finding", class: "notice warning", role: "alert" });
  const main = element(
    "main",
    {},
    notice,
    findingPanel(selection),
    timelinePanel(selection),
    crashPanel(selection),
    tables,
  );
  fill(document.body, header, element("div", "columns", findingList(selection), main));
  followAddress(selection, notice);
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
