// The only way in which text gets into the document. It never parses markup.
import { printable } from "./words";

export type Child = Node | string | false | undefined | Child[];

function nodes(children: Child[]): (Node | string)[] {
  return children.flatMap((child) => {
    if (Array.isArray(child)) return nodes(child);
    if (!child) return [];
    return typeof child === "string" ? printable(child) : child;
  });
}

export function fill(parent: Element, ...children: Child[]): void {
  parent.replaceChildren(...nodes(children));
}

/** `attributes` may be just a list of classes. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: string | Record<string, string> = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(typeof attributes === "string" ? { class: attributes } : attributes)) {
    if (value) made.setAttribute(name, printable(value));
  }
  fill(made, children);
  return made;
}

export function button(attributes: string | Record<string, string>, act: () => void, ...children: Child[]) {
  const made = element("button", attributes, children);
  made.addEventListener("click", act);
  return made;
}

export function choice(label: string, options: string[], pick: (index: number) => void): HTMLSelectElement {
  const made = element(
    "select",
    { "aria-label": label },
    options.map((option) => element("option", {}, option)),
  );
  made.addEventListener("change", () => pick(made.selectedIndex));
  return made;
}

/** Labelled values; those without a value are left out. */
export function facts(entries: [string, Child][]): HTMLElement {
  return element(
    "dl",
    "facts",
    entries.map(([label, value]) => value && element("div", {}, element("dt", {}, label), element("dd", {}, value))),
  );
}

/** Text that may run to many kilobytes, such as a template's name. The rest is one click away. */
export function folded(text: string, length: number): Child {
  if (text.length <= length) return text;
  const whole = element("span");
  const unfold = () => {
    fill(whole, text);
    whole.tabIndex = -1;
    whole.focus();
  };
  fill(whole, text.slice(0, length), button({ class: "more", "aria-label": "Show the rest" }, unfold, "…"));
  return whole;
}

export function cssColour(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}
