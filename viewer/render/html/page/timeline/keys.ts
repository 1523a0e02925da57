// The timeline's keyboard.
import type { Call } from "../model/process";
import type { Scene, Surface } from "./scene";

/** Around the selected call, if that is in view. */
export function zoom({ view, selection: { call } }: Scene, factor: number): void {
  const middle = call ? (call.start + call.end) / 2 : Number.NaN;
  view.zoom(factor, middle > view.start && middle < view.end ? middle : view.start + view.length / 2);
}

/** Selects the next call of the same row, or the nearest in time of the next row. */
function stepper(): (scene: Scene, along: number, across: number) => void {
  let onStream = false;
  return ({ layout, selection, view }, along, across) => {
    const rows = layout.rows.filter((row) => row.calls.length > 0);
    const { call } = selection;
    const from = call && (onStream && call.work ? layout.streamRow(call.stream) : layout.threadRow(call.thread));
    const row = rows[from ? rows.indexOf(from) + across : 0];
    if (!row) return;
    const away = (it: Call) => Math.abs(it.start - (call?.start ?? view.start + view.length / 2));
    const next =
      call && along
        ? row.calls[row.calls.indexOf(call) + along]
        : row.calls.reduce((a, b) => (away(b) < away(a) ? b : a));
    if (!next) return;
    onStream = row.kind === "stream";
    if (next.end < view.start || next.start > view.end) view.pan(next.start - view.start - view.length / 2);
    selection.markCall(next);
  };
}

export function followKeys({ canvas, scene, redraw }: Surface): void {
  const step = stepper();
  const actions: [string[], (scene: Scene) => void][] = [
    [["w", "+", "="], (it) => zoom(it, 1 / 2)],
    [["s", "-"], (it) => zoom(it, 2)],
    [["a"], ({ view }) => view.pan(-view.length / 5)],
    [["d"], ({ view }) => view.pan(view.length / 5)],
    [["0", "home"], ({ view }) => view.show(view.whole)],
    [["arrowleft"], (it) => step(it, -1, 0)],
    [["arrowright"], (it) => step(it, 1, 0)],
    [["arrowup"], (it) => step(it, 0, -1)],
    [["arrowdown"], (it) => step(it, 0, 1)],
    [["enter"], ({ selection }) => selection.announce("moment")],
  ];
  canvas.addEventListener("keydown", (event) => {
    const action = actions.find(([keys]) => keys.includes(event.key.toLowerCase()))?.[1];
    const current = scene();
    if (!action || !current || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action(current);
    redraw();
  });
}
