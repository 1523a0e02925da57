import { button, element } from "../dom";
import { at } from "../model/data";

/** A tab's contents are made when it is first opened. */
export function tabs(pages: [name: string, make: () => HTMLElement][]): HTMLElement {
  const panels = pages.map((_, i) =>
    element("div", { id: `panel-${i}`, role: "tabpanel", "aria-labelledby": `tab-${i}` }),
  );
  const labels = pages.map(([name], i) =>
    button({ id: `tab-${i}`, role: "tab", "aria-controls": `panel-${i}` }, () => open(i), name),
  );
  function open(index: number) {
    labels.forEach((label, i) => {
      label.setAttribute("aria-selected", String(i === index));
      label.tabIndex = i === index ? 0 : -1;
      at(panels, i).hidden = i !== index;
    });
    if (!at(panels, index).firstChild) at(panels, index).append(at(pages, index)[1]());
  }

  const list = element("div", { role: "tablist", "aria-label": "Tables" }, labels);
  list.addEventListener("keydown", (event) => {
    const step = { ArrowRight: 1, ArrowLeft: labels.length - 1 }[event.key];
    if (!step) return;
    const index = (labels.indexOf(event.target as HTMLButtonElement) + step) % labels.length;
    open(index);
    at(labels, index).focus();
  });
  open(0);
  return element("section", "card", list, panels);
}
