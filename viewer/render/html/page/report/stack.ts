// Source lines and stacks.
import { type Child, element, folded } from "../dom";
import type { Frame } from "../model/data";
import { baseName, count, fullPlace, place, sample } from "../words";

export function placeTag(frame: Frame | undefined): Child {
  return frame && element("code", { class: "place", title: fullPlace(frame) }, place(frame));
}

export function sourceBlock(frame: Frame, remark = ""): HTMLElement {
  const where = [
    element(
      "code",
      {},
      frame.file?.replace(/([^/]+\/__(init|main)__\.py|[^/]*)$/, ""),
      element("span", "path", place(frame)),
    ),
    frame.function && [" in ", element("code", {}, folded(frame.function, 120))],
  ];
  const text = frame.source?.trim();
  return element(
    "figure",
    "source",
    element("figcaption", {}, where, remark),
    text && element("pre", {}, element("span", "line", String(frame.line)), element("code", {}, folded(text, 400))),
  );
}

function frameRow(frame: Frame): HTMLElement {
  return element(
    "div",
    frame.own ? "frame own" : "frame",
    placeTag(frame),
    element("code", "function", folded(frame.function ?? "", 120)),
    frame.own && frame.source && element("code", "text", folded(frame.source.trim(), 200)),
  );
}

/** Innermost first, with each run of library frames folded into one line. */
export function stackBlock(stack: Frame[]): Child {
  const runs: Frame[][] = [];
  for (const frame of stack) {
    const last = runs[runs.length - 1];
    if (last && !frame.own && !last[0]?.own) last.push(frame);
    else runs.push([frame]);
  }
  const rows = runs.map((frames) => {
    if (frames[0]?.own || runs.length === 1) return frames.map(frameRow);
    const libraries = new Set(frames.map((frame) => baseName(frame.module || frame.file || "unknown code")));
    const summary = element("summary", {}, `${count(frames.length, "library frame")} in ${sample([...libraries], 3)}`);
    return element("details", "library", summary, frames.map(frameRow));
  });
  const own = stack.filter((frame) => frame.own && frame.line).map(place);
  const gist =
    own.length > 1 ? own.slice(0, 4).join(" ← ") + (own.length > 4 ? " ← …" : "") : count(stack.length, "frame");
  const summary = element("summary", {}, "Stack", element("span", "faint", ` ${gist}`));
  return stack.length > 0 && element("details", "stack", summary, rows);
}
