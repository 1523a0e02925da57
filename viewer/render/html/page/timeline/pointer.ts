// The timeline's mouse, and its tooltip.
import { element, fill } from "../dom";
import { resultOf, workName, workText } from "../report/call";
import { clipped, count, duration, place } from "../words";
import { OVERVIEW_HEIGHT, type Scene, type Surface, type Target } from "./scene";

const DRAG_PIXELS = 4;

function describe(target: Target): (string | false | undefined)[] {
  if ("pin" in target) return [target.pin.finding.kind, target.pin.finding.message];
  if ("cell" in target) {
    const { cell, row } = target;
    const part = (values: number[] | undefined, words: (value: number) => string) =>
      Boolean(values?.[cell]) && words(values?.[cell] ?? 0);
    return [
      `${count(row.activity?.calls[cell] ?? 0, "call")} in ${duration(row.activity?.step ?? 0)}, summarised`,
      part(row.activity?.busyNs, (ns) => `${duration(ns)} ${row.kind === "stream" ? "on the GPU" : "inside CUDA"}`),
      part(row.activity?.hiddenNs, (ns) => `${duration(ns)} in hidden waits`),
      part(row.activity?.failed, (calls) => `${calls} failed`),
    ];
  }
  const { call, label, start, end } = target.bar;
  if (!call) return [label, `${duration(end - start)} from its first CUDA call to its last`];
  const site = call.site && place(call.site);
  if (target.row.kind !== "thread" && call.work) return [label || workName(call), site, workText(call, call.work)];
  return [`${call.api}, ${duration(call.end - call.start)}`, call.kernel, site, resultOf(call)];
}

/** Returns the tooltip, for the caller to place in the document. */
export function followPointer({ canvas, scene, redraw }: Surface): HTMLElement {
  const tip = element("div", { class: "tip", role: "tooltip" });
  tip.hidden = true;
  let drag: { x: number; moved: boolean; overview: boolean } | undefined;
  const listen = <Type extends keyof HTMLElementEventMap>(
    type: Type,
    act: (event: HTMLElementEventMap[Type], scene: Scene) => void,
  ) => {
    const listener = (event: HTMLElementEventMap[Type]) => {
      const current = scene();
      if (current) act(event, current);
    };
    canvas.addEventListener(type, listener, { passive: false });
  };
  const centreOn = ({ view }: Scene, x: number) => {
    const time = view.whole.start + ((x - view.left) / (view.right - view.left)) * (view.whole.end - view.whole.start);
    view.pan(time - view.start - view.length / 2);
    redraw();
  };

  listen("pointerdown", (event, current) => {
    if (event.button !== 0) return;
    drag = { x: event.offsetX, moved: false, overview: event.offsetY < OVERVIEW_HEIGHT + 4 };
    canvas.setPointerCapture(event.pointerId);
    if (drag.overview) centreOn(current, event.offsetX);
  });
  listen("pointermove", (event, current) => {
    const target = drag ? undefined : current.targetAt(event.offsetX, event.offsetY);
    tip.hidden = !target;
    canvas.classList.toggle("pointing", Boolean(target));
    if (target) {
      fill(
        tip,
        describe(target).map((line) => line && element("div", {}, clipped(line, 200))),
      );
      tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20))}px`;
      tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 4)}px`;
    }
    if (drag?.overview) centreOn(current, event.offsetX);
    if (!drag || drag.overview || (!drag.moved && Math.abs(event.offsetX - drag.x) < DRAG_PIXELS)) return;
    current.view.pan(current.view.time(drag.x) - current.view.time(event.offsetX));
    drag = { ...drag, x: event.offsetX, moved: true };
    redraw();
  });
  listen("pointerup", (event, current) => {
    const target = drag && !drag.moved ? current.targetAt(event.offsetX, event.offsetY) : undefined;
    drag = undefined;
    if (target && "pin" in target) current.selection.showFinding(target.pin.finding);
    if (target && "bar" in target && target.bar.call) current.selection.markCall(target.bar.call);
  });
  for (const type of ["pointerleave", "pointercancel"] as const) {
    listen(type, () => {
      tip.hidden = true;
      drag = undefined;
    });
  }
  listen("dblclick", (event, { view }) => {
    view.zoom(1 / 4, view.time(event.offsetX));
    redraw();
  });
  // A plain wheel is left to scroll the page. A touchpad's pinch arrives as a wheel with Ctrl.
  listen("wheel", (event, { view }) => {
    const sideways = event.shiftKey ? event.deltaX + event.deltaY : event.deltaX;
    if (event.ctrlKey || event.metaKey) {
      view.zoom(Math.exp(Math.max(-50, Math.min(50, event.deltaY)) / 100), view.time(event.offsetX));
    } else if (event.shiftKey || Math.abs(sideways) > Math.abs(event.deltaY)) {
      view.pan(view.time(sideways) - view.time(0));
    } else {
      return;
    }
    event.preventDefault();
    redraw();
  });
  return tip;
}
