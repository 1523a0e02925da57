// All findings, the first to fix on top.
import { button, element } from "../dom";
import type { Finding } from "../model/data";
import { needsAttention, type Selection } from "../model/selection";
import { clipped, count, number, place } from "../words";

const ENTRIES_AT_ONCE = 200;

function groupOf(finding: Finding): string {
  if (needsAttention(finding)) return "To fix";
  if (finding.reason !== undefined) return "Suppressed";
  return finding.severity === "note" ? "Notes" : "In the baseline";
}

function entry(selection: Selection, finding: Finding, index: number): HTMLElement {
  return button(
    { class: `entry ${finding.severity}`, "aria-current": String(finding === selection.finding) },
    () => selection.showFinding(finding),
    element("span", { class: "pin", title: finding.severity }, String(index + 1)),
    element("span", "kind", finding.kind),
    element("code", {}, element("bdi", {}, place(finding.site))),
    element("span", "message", clipped(finding.message, 300)),
  );
}

export function findingList(selection: Selection): HTMLElement {
  const entries = new Map<Finding, HTMLElement>();
  const numbered = [...selection.findings.entries()];
  const groups = [...new Set(selection.findings.map(groupOf))].map((name, position) => {
    const members = numbered.filter(([, finding]) => groupOf(finding) === name);
    const more = button("link", () => addSome()?.focus());
    const summary = element("summary", {}, name, element("span", "faint", ` ${number(members.length)}`));
    const group = element("details", {}, summary, more);
    group.open = position === 0 || (name === "Notes" && selection.findings.length <= 12);
    let added = 0;
    function addSome() {
      const made = members.slice(added, added + ENTRIES_AT_ONCE).map(([index, finding]) => {
        const item = entry(selection, finding, index);
        entries.set(finding, item);
        return item;
      });
      more.before(...made);
      added += made.length;
      more.textContent = count(members.length - added, "more finding");
      more.hidden = added === members.length;
      return made[0];
    }
    addSome();
    return group;
  });

  const list = element("nav", { id: "findings", "aria-label": "Findings" }, groups);
  list.hidden = groups.length === 0;
  list.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const visible = [...list.querySelectorAll<HTMLElement>("details[open] .entry")];
    const next = step && visible[visible.indexOf(event.target as HTMLElement) + step];
    if (!next) return;
    event.preventDefault();
    next.focus();
    next.click();
  });
  selection.on(["finding"], () => {
    for (const [finding, item] of entries) item.setAttribute("aria-current", String(finding === selection.finding));
    const group = selection.finding && entries.get(selection.finding)?.closest("details");
    if (group) group.open = true;
  });
  return list;
}
