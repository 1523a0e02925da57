// The stretch of time on show, and where a finding or a call lies in time.
import type { Finding, Span } from "../model/data";
import type { Call, Process } from "../model/process";

const SHORTEST_NS = 200;
const NEIGHBOURS = 12;
const USUAL_CALL_NS = 1000;

export class Viewport {
  start = 0;
  end = 1;
  whole: Span = { start: 0, end: 1 };
  /** The pixels between which time is drawn. */
  left = 0;
  right = 1;

  get length(): number {
    return this.end - this.start;
  }

  x(time: number): number {
    return this.left + ((time - this.start) / this.length) * (this.right - this.left);
  }

  time(x: number): number {
    return this.start + ((x - this.left) / (this.right - this.left)) * this.length;
  }

  reset(whole: Span): void {
    this.whole = padded(whole, 0.02);
    this.show(this.whole);
  }

  show({ start, end }: Span): void {
    const length = Math.min(Math.max(end - start, SHORTEST_NS), this.whole.end - this.whole.start);
    this.start = Math.max(this.whole.start, Math.min((start + end - length) / 2, this.whole.end - length));
    this.end = this.start + length;
  }

  pan(ns: number): void {
    this.show({ start: this.start + ns, end: this.end + ns });
  }

  /** A factor below one zooms in. The instant `around` stays where it is. */
  zoom(factor: number, around: number): void {
    const allowed = Math.max(factor, SHORTEST_NS / this.length);
    this.show({ start: around - (around - this.start) * allowed, end: around + (this.end - around) * allowed });
  }
}

function padded({ start, end }: Span, share: number): Span {
  const margin = Math.max((end - start) * share, SHORTEST_NS);
  return { start: start - margin, end: end + margin };
}

function union(spans: Span[]): Span {
  return spans.reduce((a, b) => ({ start: Math.min(a.start, b.start), end: Math.max(a.end, b.end) }));
}

export function momentOfCall(process: Process, call: Call): Span {
  if (call.wait) {
    const work = process.find(call.wait.call);
    return padded(union([call, work?.work?.ran ?? work ?? call]), 1.2);
  }
  const position = process.position(call.number);
  const near = process.calls.slice(Math.max(0, position - NEIGHBOURS), position + NEIGHBOURS + 1);
  // A neighbour that took very long, such as CUDA's start, would leave the call itself too thin to see.
  const reach = padded({ start: call.start, end: Math.max(call.end, call.start + USUAL_CALL_NS) }, 40);
  const { start, end } = union(near.filter(({ number }) => Math.abs(number - call.number) <= NEIGHBOURS));
  return padded({ start: Math.max(start, reach.start), end: Math.min(end, reach.end) }, 0.05);
}

export function momentOfFinding(process: Process, finding: Finding): Span | undefined {
  const call = process.find(finding.call);
  if (!call) return undefined;
  const others = finding.related
    .filter(({ role }) => role !== "allocated")
    .flatMap((it) => process.find(it.call) ?? []);
  return call.wait || others.length === 0 ? momentOfCall(process, call) : padded(union([call, ...others]), 0.15);
}
