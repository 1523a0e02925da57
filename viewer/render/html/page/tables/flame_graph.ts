// Live bytes by call stack, the outermost frame on top. A frame is as wide as the bytes that were allocated below it.
import { button, element, fill } from "../dom";
import { at, type Frame, type ProcessTimeline, type Timeline } from "../model/data";
import { bytes, place } from "../words";

export const UNSEEN = "pools whose users are not seen";
const NARROWEST_SHARE = 0.004;

interface Node {
  name: string;
  detail: string;
  own: boolean;
  bytes: number;
  children: Map<string, Node>;
}

const node = (name: string, detail = "", own = false): Node => ({ name, detail, own, bytes: 0, children: new Map() });

function nodeOf(frame: Frame): Node {
  const name = frame.line || !frame.function ? place(frame) : frame.function;
  return node(name, frame.source?.trim() || (frame.line ? frame.function : ""), frame.own);
}

function tree({ frames, stacks }: Timeline, holdings: ProcessTimeline["peak"], libraries: boolean): Node {
  const root = node("all");
  for (const holding of holdings) {
    const stack = at(stacks, holding.stack).map((index) => at(frames, index));
    const own = stack.filter((frame) => frame.own);
    const path = (libraries || own.length === 0 ? stack : own).map(nodeOf).reverse();
    let parent = root;
    root.bytes += holding.bytes;
    for (const step of path.length > 0 ? path : [node(holding.unseen ? UNSEEN : "smaller stacks")]) {
      const key = `${step.name}\n${step.detail}`;
      const child = parent.children.get(key) ?? step;
      parent.children.set(key, child);
      child.bytes += holding.bytes;
      parent = child;
    }
  }
  return root;
}

export function flameGraph(timeline: Timeline, holdings: ProcessTimeline["peak"]): HTMLElement {
  const libraries = element("input", { type: "checkbox" });
  const graph = element("div", "flames");
  let root = tree(timeline, holdings, false);

  function box(shown: Node, top: Node, share: number): HTMLElement {
    const text = `${shown.name}: ${bytes(shown.bytes)}`;
    const attributes = { class: shown.own ? "flame own" : "flame", title: `${text} ${shown.detail}`.trim() };
    const inner = [...shown.children.values()].filter((child) => child.bytes >= top.bytes * NARROWEST_SHARE);
    inner.sort((a, b) => b.bytes - a.bytes);
    const made = element(
      "div",
      {},
      button(
        attributes,
        () => show(shown === top ? root : shown),
        text,
        shown.detail && element("span", "faint", ` ${shown.detail}`),
      ),
      element(
        "div",
        "callees",
        inner.map((child) => box(child, top, child.bytes / shown.bytes)),
      ),
    );
    made.style.width = `${100 * share}%`;
    return made;
  }
  function show(top: Node) {
    const focused = graph.contains(document.activeElement);
    fill(graph, box(top, top, 1));
    if (focused) graph.querySelector("button")?.focus();
  }
  libraries.addEventListener("change", () => {
    root = tree(timeline, holdings, libraries.checked);
    show(root);
  });
  show(root);
  const hint = element("span", "faint", "Click a frame to widen it, and the top one to go back.");
  return element("div", {}, element("div", "bar", element("label", {}, libraries, " Library frames"), hint), graph);
}
