// Where things lie on the canvas, for both drawing and pointing.
import type { Finding, Span } from "../model/data";
import type { Call, Process } from "../model/process";
import type { Selection } from "../model/selection";
import type { Box } from "./pen";
import { type Bar, type Layout, layOut, type Row } from "./rows";
import { Viewport } from "./viewport";

export const OVERVIEW_HEIGHT = 12;
export const PIN_Y = 46;
export const HEAD_HEIGHT = 58;
const REACH = 4;

export interface Pin {
  finding: Finding;
  number: number;
  time: number;
}

export type Target = { pin: Pin } | { row: Row; bar: Bar } | { row: Row; cell: number };

/** The scene changes with the process. */
export interface Surface {
  canvas: HTMLCanvasElement;
  scene: () => Scene | undefined;
  redraw: () => void;
}

export class Scene {
  readonly view = new Viewport();
  readonly layout: Layout;
  /** The most important last, so that they are drawn on top. */
  readonly pins: Pin[];
  scrolled = 0;

  constructor(
    readonly selection: Selection,
    readonly process: Process,
  ) {
    this.layout = layOut(process);
    this.view.reset(process.timeline);
    this.pins = selection.findings
      .flatMap((finding, index) => {
        const call = finding.process === process.index && process.find(finding.call);
        return call ? { finding, number: index + 1, time: call.start } : [];
      })
      .reverse();
  }

  top(row: Row): number {
    return HEAD_HEIGHT + row.top - this.scrolled;
  }

  /** Cut off just outside the view, because a canvas cannot draw shapes that are millions of pixels wide. */
  box(row: Row, { start, end }: Span, narrowest = 1): Box {
    const { view } = this;
    const x = Math.min(Math.max(view.x(start), view.left - 20), view.right + 20);
    const width = Math.max(Math.min(view.x(end), view.right + 20) - x, narrowest);
    const [above, below] = { range: [2, 1], thread: [5, 7], stream: [15, 5], stuck: [1, 6] }[row.kind] as [
      number,
      number,
    ];
    return { x, y: this.top(row) + above, width, height: row.height - above - below };
  }

  /** When the work ran, or else the time within which it must have run. */
  spanOfWork(call: Call): Span {
    const end = call.work?.finishedBy ?? this.process.reportingCall()?.end ?? this.process.timeline.end;
    return call.work?.ran ?? { start: call.start, end };
  }

  targetAt(x: number, y: number): Target | undefined {
    const { view } = this;
    if (x < view.left) return undefined;
    if (y < HEAD_HEIGHT) {
      const pin = Math.abs(y - PIN_Y) < 10 && this.pins.filter(({ time }) => Math.abs(view.x(time) - x) < 9).pop();
      return pin ? { pin } : undefined;
    }
    const row = this.layout.rows.find((it) => y < this.top(it) + it.height);
    if (!row) return undefined;
    const time = view.time(x);
    const onTicks = row.kind === "stream" && y < this.top(row) + 14;
    const ticks = () =>
      row.calls.map((call): Bar => ({ start: call.start, end: call.start, call, look: "other", label: "" }));
    let best: Bar | undefined;
    let nearest = view.time(x + REACH) - time;
    for (const bar of onTicks ? ticks() : row.bars) {
      const distance = Math.max(bar.start - time, time - bar.end, 0);
      if (distance <= nearest) [best, nearest] = [bar, distance];
    }
    if (best) return { row, bar: best };
    const summarised = this.process.timeline.summarised.some(({ start, end }) => start <= time && time <= end);
    const cell = row.activity ? Math.floor((time - row.activity.start) / row.activity.step) : -1;
    return summarised && row.activity?.calls[cell] !== undefined ? { row, cell } : undefined;
  }
}
