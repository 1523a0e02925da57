// Every kernel of the run, with the shapes in which it was launched.
import { type Child, element, folded } from "../dom";
import { at, type Kernel, type Launches, type Timeline } from "../model/data";
import type { Selection } from "../model/selection";
import { placeTag } from "../report/stack";
import { bytes, count, duration, number, place } from "../words";
import { type Column, Table } from "./table";

const CONFIGURATIONS_IN_SIGHT = 3;

const mean = ({ gpuNs, timed }: Launches) => (timed ? gpuNs / timed : 0);
const frameOf = ({ frames, sites }: Timeline, site: number) => at(frames, at(sites, site).frame);

function configurations(timeline: Timeline, kernel: Kernel): Child {
  const sorted = [...kernel.configurations].sort((a, b) => b.launches - a.launches);
  const lines = sorted.map((configuration) => {
    const { shape, site, launches, timed } = configuration;
    const shared = shape[6] ? `, ${bytes(shape[6])} shared` : "";
    return element(
      "div",
      "configuration",
      element("span", "number faint", `${number(launches)}×`),
      element(
        "span",
        {},
        `grid ${shape.slice(0, 3).join("×")}, block ${shape.slice(3, 6).join("×")}${shared}`,
        timed > 0 && `, ${duration(mean(configuration))} each`,
      ),
      site !== 0 && placeTag(frameOf(timeline, site)),
    );
  });
  const unlisted = sorted.reduce((rest, { launches }) => rest - launches, kernel.launches);
  if (unlisted > 0) lines.push(element("div", "faint", `${count(unlisted, "launch")} in further shapes`));
  const rest = lines.splice(CONFIGURATIONS_IN_SIGHT);
  return [lines, rest.length > 0 && element("details", {}, element("summary", {}, "more"), rest)];
}

export function kernelTable({ data: { timeline } }: Selection): HTMLElement {
  const text = (index: number) => at(timeline.texts, index);
  const name = ({ name, shortName }: Kernel) =>
    name === shortName
      ? element("code", {}, text(name))
      : element("details", {}, element("summary", {}, element("code", {}, text(shortName))), folded(text(name), 2000));
  const launches = (kernel: Kernel) => [
    number(kernel.launches),
    kernel.captured > 0 && element("div", "faint", `${number(kernel.captured)} captured`),
    kernel.failed > 0 && element("div", "toned error", `${number(kernel.failed)} failed`),
  ];
  const columns: Column<Kernel>[] = [
    { title: "Kernel", class: "kernel", cell: name },
    { title: "Launches", class: "number", order: (kernel) => kernel.launches, cell: launches },
  ];
  const timed = timeline.kernels.some((kernel) => kernel.timed > 0);
  for (const [title, value] of [["GPU time", (kernel: Kernel) => kernel.gpuNs] as const, ["Mean", mean] as const]) {
    if (timed)
      columns.push({ title, class: "number", order: value, cell: (it) => it.timed > 0 && duration(value(it)) });
  }
  columns.push({
    title: "Launch configurations, and where each was first used",
    cell: (kernel) => configurations(timeline, kernel),
  });

  const texts = (kernel: Kernel) => [
    text(kernel.name),
    text(kernel.shortName),
    ...kernel.configurations.map(({ site }) => place(frameOf(timeline, site))),
  ];
  const table = new Table({ id: "kernels", searchLabel: "Search kernels and sites", columns, texts });
  const launched = timeline.kernels.filter((kernel) => kernel.launches > 0);
  table.setRows(launched.sort((a, b) => b.gpuNs - a.gpuNs || b.launches - a.launches));
  const scope = "Every launch call of all processes is counted; a graph's replays are not.";
  const remark = timed ? scope : `${scope} Record with --gpu-times to see how long kernels ran.`;
  return element("div", {}, table.element, element("p", "faint", remark));
}
