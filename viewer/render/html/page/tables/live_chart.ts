// Draws live objects or bytes over time.
import type Plot from "uplot";
import { cssColour } from "../dom";
import type { LiveSeries, Span } from "../model/data";
import { bytes, number, printable, seconds } from "../words";

declare const uPlot: typeof Plot;

const HEIGHT = 240;
const COLOURS = 8;

export interface Line {
  series: LiveSeries;
  label: string;
  colour: number;
}

/** Where changes were merged, their peak is held until the last of them. */
function corners(series: LiveSeries, inBytes: boolean): [time: number, value: number][] {
  return series.steps.flatMap(([start, end, peakCount, peakBytes, count, size]) => [
    [start, inBytes ? peakBytes : peakCount],
    [end + 1, inBytes ? size : count],
  ]);
}

function aligned(lines: Line[], span: Span, inBytes: boolean): Plot.AlignedData {
  const all = lines.map(({ series }) => corners(series, inBytes));
  const times = [...new Set([span.start, span.end, ...all.flat().map(([time]) => time)])].sort((a, b) => a - b);
  const values = all.map((points) => {
    let next = 0;
    return times.map((time) => {
      while ((points[next]?.[0] ?? Number.POSITIVE_INFINITY) <= time) next++;
      return points[next - 1]?.[1] ?? 0;
    });
  });
  return [times.map((time) => time / 1e9), ...values];
}

export class LiveChart {
  private plot: Plot | undefined;
  private span: Span | undefined;

  constructor(private readonly holder: HTMLElement) {
    // On the next frame, because resizing the plot resizes its holder.
    const resize = () => holder.clientWidth > 0 && this.plot?.setSize({ width: holder.clientWidth, height: HEIGHT });
    new ResizeObserver(() => requestAnimationFrame(resize)).observe(holder);
  }

  draw(lines: Line[], span: Span, inBytes: boolean): void {
    const { min, max } = (span === this.span && this.plot?.scales.x) || {};
    this.span = span;
    this.plot?.destroy();
    this.plot = undefined;
    if (lines.length === 0) return;
    const amount = inBytes ? bytes : number;
    const rule = { stroke: cssColour("rule"), width: 1 };
    const axis = { stroke: cssColour("faint"), grid: rule, ticks: rule };
    const steps = inBytes
      ? Array.from({ length: 50 }, (_, power) => 2 ** power)
      : Array.from({ length: 12 }, (_, power) => [1, 2, 5].map((digit) => digit * 10 ** power)).flat();
    const options: Plot.Options = {
      width: this.holder.clientWidth || 600,
      height: HEIGHT,
      scales: { x: { time: false }, y: { range: (_, __, most) => [0, Math.max(1, most * 1.08)] } },
      hooks: {
        setScale: [({ scales }) => this.holder.setAttribute("data-seconds", `${scales.x?.min} ${scales.x?.max}`)],
      },
      axes: [
        { ...axis, space: 90, values: (_, ticks) => ticks.map((tick) => `${Number(tick.toPrecision(10))} s`) },
        { ...axis, size: 76, incrs: steps, values: (_, ticks) => ticks.map((tick) => amount(tick)) },
      ],
      series: [
        { label: "Time", value: (_, time) => (time === null ? "" : seconds(time * 1e9)) },
        ...lines.map(
          ({ label, colour }, i): Plot.Series => ({
            label: printable(label),
            stroke: cssColour(`series-${colour % COLOURS}`),
            // Each has a dash of its own, so that one shows through another that has the same values.
            width: 2,
            dash: i === 0 ? [] : [3 + 2 * i, 4 + i],
            points: { show: false },
            paths: uPlot.paths.stepped?.({ align: 1 }),
            value: (_, value) => (value === null ? "" : amount(value)),
          }),
        ),
      ],
    };
    this.plot = new uPlot(options, aligned(lines, span, inBytes), this.holder);
    if (min !== undefined && max !== undefined) this.plot.setScale("x", { min, max });
  }
}
