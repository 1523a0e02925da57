// Numbers and places in words, as the text report has them.
import type { Frame, ProcessSummary } from "./model/data";

const UNSAFE = /[\p{Cc}\p{Zl}\p{Zp}\u202a-\u202e\u2066-\u2069]/gu;

/** Control characters and reordering marks appear as escapes, so that a name cannot pass for another. */
export function printable(text: string): string {
  return text.replace(UNSAFE, (character) => {
    const code = character.charCodeAt(0);
    if (character === "\t") return " ";
    return code < 0x80 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u${code.toString(16).padStart(4, "0")}`;
  });
}

export function clipped(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 1)}…` : text;
}

function scaled(value: number, base: number, units: string[]): string {
  let power = 0;
  while (power < units.length - 1 && value >= base ** (power + 1)) power++;
  const shown = value / base ** power;
  return `${shown.toFixed(shown < 100 && !Number.isInteger(shown) ? 1 : 0)} ${units[power]}`;
}

export const duration = (ns: number) => scaled(ns, 1000, ["ns", "µs", "ms", "s"]);
export const bytes = (size: number) => scaled(size, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
export const seconds = (ns: number, digits = 6) => `${(ns / 1e9).toFixed(digits)} s`;
export const number = (value: number) => value.toLocaleString("en-US");

export function count(value: number, singular: string): string {
  return `${number(value)} ${singular}${value === 1 ? "" : /(ch|s)$/.test(singular) ? "es" : "s"}`;
}

export function sample(items: string[], most: number): string {
  return items.slice(0, most).join(", ") + (items.length > most ? ` and ${number(items.length - most)} more` : "");
}

export const baseName = (path: string) => path.slice(path.lastIndexOf("/") + 1);

export function place(frame: Frame): string {
  if (frame.file)
    return (
      (/[^/]+\/__(init|main)__\.py$/.exec(frame.file)?.[0] ?? baseName(frame.file)) +
      (frame.line ? `:${frame.line}` : "")
    );
  return frame.module ? `${baseName(frame.module)}+0x${(frame.offset ?? 0).toString(16)}` : "an unknown place";
}

export function fullPlace(frame: Frame): string {
  return frame.file ? frame.file + (frame.line ? `:${frame.line}` : "") : (frame.module ?? "");
}

export function processName(process: ProcessSummary): string {
  return process.rank === undefined ? `process ${process.pid}` : `rank ${process.rank}`;
}

export function ending(process: ProcessSummary): string {
  return {
    running: "still running",
    exited: `exit status ${process.exit_status}`,
    signalled: `killed by signal ${process.signal}`,
    vanished: "ended without a normal exit",
  }[process.ending];
}
