// The selected process's device memory: over time by line, and who held it at the peak.
import { element, fill } from "../dom";
import { at, type LiveSeries } from "../model/data";
import type { Selection } from "../model/selection";
import { clipped, count, place } from "../words";
import { flameGraph, UNSEEN } from "./flame_graph";
import { LiveChart } from "./live_chart";

const MOST_LINES = 8;

export function memory(selection: Selection): HTMLElement {
  const { frames, sites } = selection.data.timeline;
  const holder = element("div", { id: "memory-chart", class: "chart", role: "img", "aria-label": "Memory over time" });
  const chart = new LiveChart(holder);
  const remark = element("p", "faint");
  const peak = element("div", { id: "peak" });
  const label = ({ site }: LiveSeries) => (site ? clipped(place(at(frames, at(sites, site).frame)), 60) : UNSEEN);

  function draw() {
    const timeline = selection.process?.timeline;
    const ranked = [...(timeline?.memory ?? [])].sort((a, b) => b.peakBytes - a.peakBytes);
    const lines = ranked.slice(0, MOST_LINES).map((series, colour) => ({ series, label: label(series), colour }));
    if (timeline) chart.draw(lines, timeline, true);
    const rest = ranked.length - lines.length;
    fill(
      remark,
      ranked.length === 0 && "No device memory was allocated.",
      rest > 0 && `Not drawn: ${count(rest, "smaller line")}.`,
    );
  }
  function load() {
    draw();
    const holdings = selection.process?.timeline.peak ?? [];
    fill(
      peak,
      holdings.length > 0 && [element("h3", {}, "At the peak"), flameGraph(selection.data.timeline, holdings)],
    );
  }
  selection.on(["process"], load);
  selection.on(["theme"], draw);
  load();
  return element("div", {}, holder, remark, peak);
}
