// Draws the threads and streams.
import type { Span } from "../model/data";
import type { Call } from "../model/process";
import type { Box, Pen } from "./pen";
import type { Bar, Row } from "./rows";
import type { Scene } from "./scene";

const NARROWEST_LABEL = 36;
const NARROWEST_TIE = 6;

const inSight = ({ view }: Scene, { start, end }: Span) => end >= view.start && start <= view.end;
const LOUD = 2;

function loudness({ look }: Bar): number {
  return look === "hidden" || look === "failed" || look === "stuck" ? LOUD : Number(look !== "other");
}

function paintBar(pen: Pen, scene: Scene, bar: Bar, box: Box): void {
  const bound = bar.look === "proven" || bar.look === "unproven" || bar.look === "stuck";
  if (bound && box.width > 3) {
    pen.hatch(box, bar.look);
    pen.outline(box, bar.look);
  } else {
    pen.fill({ ...box, width: box.width > 4 ? box.width - 1 : box.width }, bar.look);
  }
  const x = Math.max(box.x, scene.view.left) + 6;
  const room = Math.min(box.x + box.width, scene.view.right) - x - 4;
  const ink =
    bound || bar.look === "range" || bar.look === "other" ? "text" : bar.look === "hidden" ? "on-hidden" : "on-bar";
  if (room > NARROWEST_LABEL) pen.text(bar.label, x, box.y + box.height / 2 + 1, room, ink);
}

/** Of the bars within one pixel only the first is drawn, so those that matter more get a later pass. */
function paintBars(pen: Pen, scene: Scene, row: Row): void {
  for (const pass of [0, 1, LOUD]) {
    let drawn = Number.NaN;
    for (const bar of row.bars) {
      if (loudness(bar) !== pass || !inSight(scene, bar)) continue;
      const pixel = Math.round(scene.view.x(bar.end));
      if (pixel !== drawn) paintBar(pen, scene, bar, scene.box(row, bar, pass === LOUD ? 2 : 1));
      drawn = pixel;
    }
  }
}

function paintEnqueues(pen: Pen, scene: Scene, row: Row): void {
  let drawn = Number.NaN;
  for (const { start, kind, work } of row.calls) {
    const x = Math.round(scene.view.x(start));
    const running = work?.state === "running";
    if (!inSight(scene, { start, end: start }) || (x === drawn && !running)) continue;
    pen.fill({ x, y: scene.top(row) + 6, width: 2, height: 7 }, running ? "stuck" : kind);
    drawn = x;
  }
}

/** Each step is as high as its share of the row's busiest, and marked with its hidden waits and failures. */
function paintActivity(pen: Pen, scene: Scene, row: Row): void {
  const { activity } = row;
  const gaps = scene.process.timeline.summarised.filter((gap) => inSight(scene, gap));
  if (!activity || gaps.length === 0) return;
  const most = activity.calls.reduce((a, b) => Math.max(a, b), 1);
  for (const gap of gaps) {
    const area = scene.box(row, gap);
    const [first = 0, last = 0] = [Math.max(gap.start, scene.view.start), Math.min(gap.end, scene.view.end)].map(
      (time) => Math.floor((time - activity.start) / activity.step),
    );
    pen.clipped(area, () => {
      for (let i = Math.max(0, first); i <= Math.min(last, activity.calls.length - 1); i++) {
        const box = scene.box(row, {
          start: activity.start + i * activity.step,
          end: activity.start + (i + 1) * activity.step,
        });
        const column = (share: number, colour: string) => {
          const height = share > 0 ? Math.max(1, Math.min(1, share) * box.height) : 0;
          pen.fill(
            { x: Math.floor(box.x), y: box.y + box.height - height, width: Math.ceil(box.width) + 1, height },
            colour,
          );
        };
        column((activity.calls[i] ?? 0) / most, "activity");
        column((activity.hiddenNs[i] ?? 0) / activity.step, "hidden");
        if (activity.failed[i]) pen.fill({ ...box, height: 3 }, "failed");
      }
    });
  }
}

export function paintRow(pen: Pen, scene: Scene, row: Row): void {
  paintActivity(pen, scene, row);
  paintBars(pen, scene, row);
  if (row.kind === "stream") paintEnqueues(pen, scene, row);
}

/** Shades the time from a wait down to the stream that held it, with an arrow from the work to the wait's end. */
function paintTie(pen: Pen, scene: Scene, call: Call, marked: boolean): void {
  const { layout, process } = scene;
  const [thread, stream] = [layout.threadRow(call.thread), call.wait && layout.streamRow(call.wait.stream)];
  if (!call.wait || !thread || !stream) return;
  const waited = { start: call.start, end: call.start + call.wait.ns };
  const wait = scene.box(thread, waited);
  if (wait.width < NARROWEST_TIE && !marked) return;
  const work = process.find(call.wait.call);
  const bar = scene.box(stream, work?.work ? scene.spanOfWork(work) : waited);
  const colour = call.wait.hidden ? "hidden" : "sync";
  const y = wait.y + wait.height;
  pen.fill({ x: wait.x, y, width: wait.width, height: bar.y - y }, colour, marked ? 0.24 : 0.12);
  const inset = Math.min(8, wait.width / 2);
  const x = wait.x + wait.width - inset;
  pen.arrow(
    Math.max(bar.x, Math.min(bar.x + bar.width - inset, x)),
    bar.y,
    x,
    y,
    call.wait.hidden ? "warning" : colour,
  );
}

export function paintTies(pen: Pen, scene: Scene): void {
  for (const call of scene.process.calls) {
    const marked = call === scene.selection.call;
    if ((call.wait?.hidden || marked) && inSight(scene, call)) paintTie(pen, scene, call, marked);
  }
}

export function paintSelection(pen: Pen, scene: Scene): void {
  const { call } = scene.selection;
  const thread = call && scene.layout.threadRow(call.thread);
  if (!call || !thread) return;
  const frame = (box: Box) =>
    pen.outline({ x: box.x - 2, y: box.y - 2, width: box.width + 4, height: box.height + 4 }, "text", 2);
  const box = scene.box(thread, call, 2);
  frame(box);
  const stream = scene.layout.workRow(call);
  if (!stream || call.wait) return; // a wait has its tie
  const work = scene.box(stream, scene.spanOfWork(call), 2);
  frame(work);
  const x = box.x + box.width / 2;
  pen.arrow(x, box.y + box.height + 2, Math.max(work.x + 1, Math.min(x, work.x + work.width)), work.y - 2, "text");
}
