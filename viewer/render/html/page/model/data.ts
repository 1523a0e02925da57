// What the page is given: the JSON report (docs/json.md) and the timeline (viewer/timeline/timeline.h).

export type Severity = "note" | "warning" | "error";

export interface Frame {
  function?: string;
  file?: string;
  line?: number;
  source?: string;
  module?: string;
  offset?: number;
  own?: boolean;
}

export interface Related {
  role: string;
  api: string;
  kernel?: string;
  site: Frame;
  call: number;
}

export interface StreamStatus {
  stream: number;
  name: string;
  finished: number;
  running: Related[];
  not_started: number;
}

export interface Finding {
  kind: string;
  severity: Severity;
  message: string;
  api: string;
  count: number;
  resource?: string;
  bytes?: number;
  kernel?: string;
  exact?: boolean;
  tied?: Related[];
  waited_ns?: number;
  gpu_idle_ns?: number;
  native_site?: Frame;
  site: Frame;
  site_key: string;
  device_site?: { site: Frame; block?: number[]; thread?: number[] };
  evidence: string[];
  advice: string;
  stack: Frame[];
  related: Related[];
  streams: StreamStatus[];
  ranges: string[];
  tests: string[];
  process: number;
  processes: number[];
  call: number;
  fatal: boolean;
  fails?: boolean;
  known?: boolean;
  reason?: string;
}

export interface ProcessSummary {
  pid: number;
  rank?: number;
  host: string;
  command: string[];
  calls: number;
  launches: number;
  ending: "running" | "exited" | "signalled" | "vanished";
  exit_status?: number;
  signal?: number;
  driver_version?: string;
  runtime_version?: string;
  sources: string[];
  gpus: { name: string }[];
  open_calls: { call: number }[];
  busy_streams: StreamStatus[];
}

export interface Report {
  version: string;
  complete: boolean;
  caveats: string[];
  remarks: string[];
  traces: string[];
  gate: {
    fail_on: string[];
    failed: boolean;
    unproven: boolean;
    unused_suppressions: { file: string; line: number; reason: string }[];
    unchecked_ranges: string[];
    gone: { kind: string; site: Frame }[];
    settings?: string;
    baseline?: string;
  };
  processes: ProcessSummary[];
  syncs: { api: string; site: Frame; site_key: string; count: number; waited_ns: number }[];
  findings: Finding[];
  suppressed: Finding[];
}

/** `number` and `start` are differences from the previous call. */
type PlainColumn = "number" | "start" | "thread" | "stream" | "ticket" | "waitedStream" | "waitedCall" | "waitedNs";
type IndexColumn = "api" | "arguments" | "result" | "kernel" | "site" | "stack" | "range" | "kind" | "outcome" | "wait";
/** From the call's start. */
export type DelayColumn = "end" | "finishedBy" | "gpuStart" | "gpuEnd";
export type CallColumns = Record<PlainColumn | IndexColumn, number[]> & Record<DelayColumn, (number | null)[]>;

export interface Span {
  start: number;
  end: number;
}

export interface Activity {
  id: number;
  detail: string;
  start: number;
  step: number;
  calls: number[];
  failed: number[];
  busyNs: number[];
  hiddenNs: number[];
}

export interface LiveSeries {
  site: number;
  resource: string;
  created: number;
  peakCount: number;
  peakBytes: number;
  steps: [start: number, end: number, peakCount: number, peakBytes: number, count: number, bytes: number][];
}

export interface ProcessTimeline extends Span {
  gpuTimes: boolean;
  calls: CallColumns;
  summarised: (Span & { calls: number })[];
  threads: Activity[];
  streams: Activity[];
  live: LiveSeries[];
  liveLeftOut: number;
  memory: LiveSeries[];
  peak: { stack: number; unseen: boolean; count: number; bytes: number }[];
}

export interface Launches {
  launches: number;
  timed: number;
  gpuNs: number;
}

export interface Kernel extends Launches {
  name: number;
  shortName: number;
  captured: number;
  failed: number;
  configurations: (Launches & { shape: number[]; site: number })[];
}

export interface Range extends Span {
  name: number;
  outer: number;
  depth: number;
  thread: number;
}

export interface Timeline {
  processes: ProcessTimeline[];
  texts: string[];
  frames: Frame[];
  sites: { frame: number; key: string }[];
  stacks: number[][];
  kernels: Kernel[];
  ranges: Range[];
}

export interface Data {
  report: Report;
  verdict: { tone: string; headline: string; outcome: string; not_checked: string };
  timeline: Timeline;
}

export async function unpack(base64: string): Promise<Data> {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

/** For indices that the renderer wrote itself. */
export function at<Item>(items: readonly Item[], index: number): Item {
  const item = items[index];
  if (item === undefined) throw new RangeError(`the data has no element ${index}`);
  return item;
}
