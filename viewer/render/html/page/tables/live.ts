// The selected process's live objects over time, by the site that made them.
import { choice, element, fill } from "../dom";
import { at, type LiveSeries } from "../model/data";
import { needsAttention, type Selection } from "../model/selection";
import { placeTag } from "../report/stack";
import { bytes, clipped, count, number, place } from "../words";
import { LiveChart } from "./live_chart";
import { type Column, Table } from "./table";

const DRAWN_AT_FIRST = 6;

const leftCount = (series: LiveSeries) => series.steps[series.steps.length - 1]?.[4] ?? 0;
const leftBytes = (series: LiveSeries) => series.steps[series.steps.length - 1]?.[5] ?? 0;

export function liveObjects(selection: Selection): HTMLElement {
  const { frames, sites } = selection.data.timeline;
  const frameOf = (series: LiveSeries) => at(frames, at(sites, series.site).frame);
  const labelOf = (series: LiveSeries) => `${series.resource} from ${clipped(place(frameOf(series)), 60)}`;
  const findingsOf = (series: LiveSeries) =>
    selection.findings.filter((it) => it.site_key === at(sites, series.site).key && it.resource === series.resource);

  const drawn = new Map<LiveSeries, number>(); // with its colour, which stays while others come and go
  const add = (series: LiveSeries) => {
    const taken = new Set(drawn.values());
    drawn.set(series, [...Array(taken.size + 1).keys()].find((colour) => !taken.has(colour)) ?? 0);
  };
  const holder = element("div", {
    id: "live-chart",
    class: "chart",
    role: "img",
    "aria-label": "Live objects over time",
  });
  const chart = new LiveChart(holder);
  const unit = choice("What to draw", ["Draw bytes", "Draw objects"], () => draw());
  function draw() {
    const inBytes = unit.selectedIndex === 0;
    const lines = [...drawn]
      .filter(([it]) => !inBytes || it.peakBytes > 0)
      .map(([it, colour]) => ({ series: it, label: labelOf(it), colour }));
    if (selection.process) chart.draw(lines, selection.process.timeline, inBytes);
  }

  function checkbox(series: LiveSeries) {
    const box = element("input", { type: "checkbox", "aria-label": `Draw ${labelOf(series)}` });
    box.checked = drawn.has(series);
    box.addEventListener("change", () => {
      if (!drawn.delete(series)) add(series);
      if (box.checked && series.peakBytes === 0) unit.selectedIndex = 1;
      draw();
    });
    return box;
  }
  const amount = (title: string, value: (series: LiveSeries) => number, words = number): Column<LiveSeries> => ({
    title,
    class: "number",
    order: value,
    cell: (series) => (words === bytes && series.peakBytes === 0 ? "" : words(value(series))),
  });
  const badges = (series: LiveSeries) =>
    findingsOf(series)
      .filter(needsAttention)
      .map((finding) => [" ", element("span", `badge ${finding.severity}`, finding.kind)]);
  const columns: Column<LiveSeries>[] = [
    { title: "Draw", cell: checkbox },
    { title: "Made at", cell: (series) => [placeTag(frameOf(series)), badges(series)] },
    { title: "Resource", class: "name", cell: (series) => series.resource },
    amount("Made", (series) => series.created),
    amount("Most alive", (series) => series.peakCount),
    amount("Most bytes", (series) => series.peakBytes, bytes),
    amount("Alive at the end", leftCount),
    amount("Bytes at the end", leftBytes, bytes),
  ];
  const texts = (series: LiveSeries) => [labelOf(series), frameOf(series).function ?? ""];
  const table = new Table({ id: "live", searchLabel: "Search sites and resources", columns, texts }, unit);

  const remark = element("p", "faint");
  function load() {
    const { live = [], liveLeftOut = 0 } = selection.process?.timeline ?? {};
    const blamed = live.filter((series) => selection.finding && findingsOf(series).includes(selection.finding));
    const inBytes = (blamed.length > 0 ? blamed : live).some((series) => series.peakBytes > 0);
    const size = (series: LiveSeries) => (inBytes ? series.peakBytes : series.peakCount);
    const ranked = [...new Set([...blamed, ...[...live].sort((a, b) => size(b) - size(a))])];
    drawn.clear();
    for (const series of ranked.slice(0, DRAWN_AT_FIRST)) if (size(series) > 0) add(series);
    unit.selectedIndex = inBytes ? 0 : 1;
    table.setRows(ranked);
    table.reveal(blamed[0]);
    const hint = "Drag across the chart to zoom, and double-click to go back.";
    fill(remark, live.length > 0 && hint, liveLeftOut > 0 && ` Left out: ${count(liveLeftOut, "smaller site")}.`);
    draw();
  }
  selection.on(["process", "finding"], load);
  selection.on(["theme"], draw);
  load();
  return element("div", {}, holder, table.element, remark);
}
