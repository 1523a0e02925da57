// The timeline with its controls, its legend, and the selected call.
import { button, type Child, choice, element, fill } from "../dom";
import type { Process } from "../model/process";
import type { Selection } from "../model/selection";
import { callDetail } from "../report/call";
import { baseName, clipped, count, number, processName, seconds } from "../words";
import { followKeys, zoom } from "./keys";
import { paint } from "./paint";
import { followPointer } from "./pointer";
import type { Look } from "./rows";
import { HEAD_HEIGHT, Scene } from "./scene";
import { momentOfCall, momentOfFinding } from "./viewport";

const TALLEST = 440;
const HELP = "Drag or A/D: pan. Ctrl+wheel or W/S: zoom. Arrows: select.";
const LEGEND: [Look, string][] = [
  ["launch", "launch"],
  ["copy", "copy"],
  ["lifetime", "create, release"],
  ["order", "event"],
  ["sync", "requested wait"],
  ["hidden", "hidden wait"],
  ["failed", "failed"],
  ["other", "other"],
  ["proven", "finished by then"],
  ["unproven", "never proven finished"],
  ["stuck", "running when it stopped"],
];

/** What the picture does not know. */
function limits({ timeline, calls, summary }: Process): Child {
  const bounds = timeline.gpuTimes
    ? "Solid bars on a stream are GPU times, and ticks are enqueues. A striped bar is work without a GPU time."
    : "No GPU times were recorded (--gpu-times). On a stream, a tick is an enqueue, and a striped bar lasts until the " +
      "work was proven finished: it may have run for less.";
  const summarised =
    `This shows ${number(calls.length)} of ${count(summary.calls, "call")} one by one: those around the findings, ` +
    "the start and the end. Elsewhere the height shows the rate of calls, and the share of time in hidden waits.";
  return [
    timeline.summarised.length > 0 && element("p", { id: "summarised", class: "notice note" }, summarised),
    timeline.streams.length > 0 &&
      element("p", { id: timeline.gpuTimes ? "timed" : "untimed", class: "faint" }, bounds),
  ];
}

function processChoice(selection: Selection): Child {
  const { processes } = selection.data.report;
  const names = processes.map(
    (it) => `${processName(it)}: ${clipped(baseName(it.command[0] ?? ""), 30)}, ${count(it.calls, "call")}`,
  );
  const list = choice("Process", names, (index) => selection.showProcess(index));
  selection.on(["process"], () => {
    list.selectedIndex = selection.process?.index ?? 0;
  });
  return processes.length > 1 && list;
}

export function timelinePanel(selection: Selection): HTMLElement {
  const canvas = element("canvas", { tabindex: "0", role: "application", "aria-describedby": "timeline-help" });
  // The canvas stays in place and draws the rows that the scroll bar has reached.
  const extent = element("div", {}, canvas);
  const scroller = element("div", "rows", extent);
  const remarks = element("div");
  const detail = element("div", { id: "call", "aria-live": "polite" });
  let scene: Scene | undefined;
  let requested = false;

  function redraw() {
    if (!scene) return;
    const { start, end } = scene.view;
    canvas.setAttribute("aria-label", `Timeline from ${seconds(start, 9)} to ${seconds(end, 9)}`);
    if (requested) return;
    requested = true;
    requestAnimationFrame(() => {
      requested = false;
      if (scene) scene.scrolled = scroller.scrollTop;
      if (scene) paint(canvas, scene);
    });
  }
  const control = (label: string, act: (scene: Scene) => void) =>
    button(
      "",
      () => {
        if (scene) act(scene);
        redraw();
      },
      label,
    );
  const surface = { canvas, scene: () => scene, redraw };
  followKeys(surface);
  scroller.addEventListener("scroll", redraw);
  new ResizeObserver(redraw).observe(canvas);

  const legend = LEGEND.map(([look, name]) => element("span", {}, element("i", `swatch ${look}`), name));
  const panel = element(
    "section",
    { id: "timeline", class: "card" },
    element(
      "div",
      "bar",
      element("h2", {}, "Timeline"),
      processChoice(selection),
      element("span", "pages"),
      control("Zoom in", (it) => zoom(it, 1 / 2)),
      control("Zoom out", (it) => zoom(it, 2)),
      control("Whole run", ({ view }) => view.show(view.whole)),
    ),
    scroller,
    followPointer(surface),
    element("div", "legend", legend, element("span", { id: "timeline-help", class: "pages" }, HELP)),
    remarks,
    detail,
  );
  panel.hidden = true;

  selection.on(["process"], () => {
    if (!selection.process) return;
    scene = new Scene(selection, selection.process);
    const height = HEAD_HEIGHT + scene.layout.height;
    extent.style.height = `${height}px`;
    scroller.style.height = canvas.style.height = `${Math.min(height, TALLEST)}px`;
    panel.hidden = false;
    fill(remarks, limits(selection.process));
  });
  selection.on(["finding"], () => {
    if (scene && selection.finding)
      scene.view.show(momentOfFinding(scene.process, selection.finding) ?? scene.view.whole);
  });
  selection.on(["call"], () => {
    const { call } = selection;
    fill(detail, scene && call && callDetail(selection, scene.process, call));
    const row = call && (scene?.layout.workRow(call) ?? scene?.layout.threadRow(call.thread));
    if (!row) return;
    const least = HEAD_HEIGHT + row.top + row.height - scroller.clientHeight;
    scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, least), row.top);
  });
  selection.on(["moment"], () => {
    if (scene && selection.call) scene.view.show(momentOfCall(scene.process, selection.call));
    panel.scrollIntoView({ block: "nearest" });
    canvas.focus({ preventScroll: true });
  });
  selection.on(["call", "moment", "theme"], redraw);
  return panel;
}
