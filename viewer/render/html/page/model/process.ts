// One process's calls, unpacked from their columns.
import { at, type Data, type DelayColumn, type Finding, type Frame, type Span, type StreamStatus } from "./data";

const KINDS = ["other", "launch", "copy", "lifetime", "sync", "order"] as const;
const OUTCOMES = ["returned", "failed", "unfinished"] as const;
const WAITS = ["none", "asked", "hidden"] as const;

/** "running" and "pending" describe the moment of a fault or a hang. */
export type WorkState = "finished" | "running" | "pending" | "unproven";

export interface Work {
  ticket: number;
  state: WorkState;
  finishedBy: number | undefined;
  ran: Span | undefined;
}

export interface Call extends Span {
  number: number;
  thread: number;
  stream: number;
  api: string;
  arguments: string;
  result: string;
  kernel: string;
  fullKernel: string;
  site: Frame | undefined;
  siteKey: string;
  stack: number;
  range: number;
  kind: (typeof KINDS)[number];
  outcome: (typeof OUTCOMES)[number];
  wait: { hidden: boolean; ns: number; stream: number; call: number } | undefined;
  work: Work | undefined;
}

export type WorkCall = Call & { work: Work };

function unpackCalls({ timeline }: Data, index: number): Call[] {
  const { calls: columns, end } = at(timeline.processes, index);
  let number = 0;
  let start = 0;
  return columns.number.map((step, i) => {
    number += step;
    start += at(columns.start, i);
    const time = (column: DelayColumn) => {
      const delay = columns[column][i];
      return typeof delay === "number" ? start + delay : undefined;
    };
    const kernel = at(timeline.kernels, at(columns.kernel, i));
    const site = at(timeline.sites, at(columns.site, i));
    const outcome = at(OUTCOMES, at(columns.outcome, i));
    const wait = at(WAITS, at(columns.wait, i));
    const ticket = at(columns.ticket, i);
    const gpuEnd = time("gpuEnd");
    const ran = gpuEnd === undefined ? undefined : { start: time("gpuStart") ?? start, end: gpuEnd };
    const finishedBy = time("finishedBy");
    return {
      number,
      start,
      end: outcome === "unfinished" ? end : (time("end") ?? start),
      thread: at(columns.thread, i),
      stream: at(columns.stream, i),
      api: at(timeline.texts, at(columns.api, i)),
      arguments: at(timeline.texts, at(columns.arguments, i)),
      result: at(timeline.texts, at(columns.result, i)),
      kernel: at(timeline.texts, kernel.shortName),
      fullKernel: at(timeline.texts, kernel.name),
      site: site.frame ? at(timeline.frames, site.frame) : undefined,
      siteKey: site.key,
      stack: at(columns.stack, i),
      range: at(columns.range, i),
      kind: at(KINDS, at(columns.kind, i)),
      outcome,
      wait:
        wait === "none"
          ? undefined
          : {
              hidden: wait === "hidden",
              ns: at(columns.waitedNs, i),
              stream: at(columns.waitedStream, i),
              call: at(columns.waitedCall, i),
            },
      work: ticket ? { ticket, ran, finishedBy, state: finishedBy || ran ? "finished" : "unproven" } : undefined,
    };
  });
}

function applyStatus(status: StreamStatus, calls: WorkCall[]): void {
  const unfinished = calls.filter((call) => call.work.ticket > status.finished);
  const running = new Set(status.running.map((related) => related.call));
  for (const call of calls) call.work.state = "finished";
  // The report lists only the first few of those that may have been running.
  unfinished.forEach((call, i) => {
    call.work.state = running.has(call.number) || i < unfinished.length - status.not_started ? "running" : "pending";
  });
}

export class Process {
  readonly summary;
  readonly timeline;
  readonly calls: Call[];
  readonly workByStream = new Map<number, WorkCall[]>();
  /** The fault or hang that stopped it. */
  readonly stoppedBy: Finding | undefined;
  readonly statuses: StreamStatus[];

  constructor(
    readonly data: Data,
    readonly index: number,
  ) {
    this.summary = at(data.report.processes, index);
    this.timeline = at(data.timeline.processes, index);
    this.calls = unpackCalls(data, index);
    for (const call of this.calls.filter((call): call is WorkCall => call.work !== undefined)) {
      if (!this.workByStream.has(call.stream)) this.workByStream.set(call.stream, []);
      this.workByStream.get(call.stream)?.push(call);
    }
    const findings = [...data.report.findings, ...data.report.suppressed].filter(({ process }) => process === index);
    this.stoppedBy = findings.find(({ streams }) => streams.length > 0) ?? findings.find(({ fatal }) => fatal);
    this.statuses = this.stoppedBy?.streams.length ? this.stoppedBy.streams : this.summary.busy_streams;
    for (const status of this.statuses) applyStatus(status, this.workByStream.get(status.stream) ?? []);
  }

  /** The position in `calls` of the first whose number is at least this. */
  position(number: number): number {
    let [low, high] = [0, this.calls.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (at(this.calls, middle).number < number) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  find(number: number): Call | undefined {
    const call = this.calls[this.position(number)];
    return call?.number === number ? call : undefined;
  }

  /** The call in which the host learnt of the fault, or waited in the hang. */
  reportingCall(): Call | undefined {
    const reporter = this.stoppedBy?.related.find(({ role }) => role === "seen-at" || role === "waiting");
    return reporter && this.find(reporter.call);
  }

  stackOf(call: Call): Frame[] {
    return at(this.data.timeline.stacks, call.stack).map((frame) => at(this.data.timeline.frames, frame));
  }

  /** Outermost first. */
  rangesOf(call: Call): string[] {
    const { ranges, texts } = this.data.timeline;
    const names: string[] = [];
    for (let i = call.range; i !== 0; i = at(ranges, i).outer) names.unshift(at(texts, at(ranges, i).name));
    return names;
  }
}
