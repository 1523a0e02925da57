// Lays a process out as rows of bars: each thread under its NVTX ranges, then the streams.
import { at, type Lane, type Range, type Span } from "../model/data";
import type { Call, Process, WorkCall } from "../model/process";
import { workName } from "../report/call";
import { count, duration } from "../words";

const DEEPEST_RANGE = 5;

/** Each has a colour of its name in the style sheet. */
export type Look = Call["kind"] | "hidden" | "failed" | "range" | "proven" | "unproven" | "stuck";

export interface Bar extends Span {
  look: Look;
  label: string;
  /** Of work that was proven finished at one time, the last. */
  call?: Call;
}

export interface Row {
  kind: "range" | "thread" | "stream";
  title: string;
  lane?: Lane;
  top: number;
  height: number;
  bars: Bar[];
  calls: Call[];
}

export interface Layout {
  rows: Row[];
  height: number;
  threadRow: (thread: number) => Row | undefined;
  streamRow: (stream: number) => Row | undefined;
}

function callBar(call: Call): Bar {
  const { start, end, api, wait } = call;
  if (call.outcome === "unfinished") return { start, end, call, look: "failed", label: `${api} never returned` };
  if (call.outcome === "failed") return { start, end, call, look: "failed", label: `${api}: ${call.result}` };
  if (!wait) return { start, end, call, look: call.kind, label: api };
  return { start, end, call, look: wait.hidden ? "hidden" : "sync", label: `${api} waited ${duration(wait.ns)}` };
}

function unfinishedBar(process: Process, calls: WorkCall[], start: number): Bar {
  const running = calls.filter(({ work }) => work.state === "running");
  const pending = calls.filter(({ work }) => work.state === "pending").length;
  const call = running.find(({ number }) => number === process.stoppedBy?.call) ?? running[0] ?? at(calls, 0);
  const name = workName(call) + (calls.length - pending > 1 ? ` and ${calls.length - pending - 1} more` : "");
  const behind = pending > 0 ? `, ${pending} pending` : "";
  const end = Math.max(start, process.witness()?.end ?? process.timeline.end);
  if (running.length > 0) return { start, end, call, look: "stuck", label: `${name} running${behind}` };
  const label = pending > 0 ? `${count(pending, "operation")} pending` : `${name}, never proven finished`;
  return { start, end, call, look: "unproven", label };
}

/** Without a GPU time, work shares a bar with all that was proven finished at the same time. */
function streamBars(process: Process, calls: WorkCall[]): Bar[] {
  const bars: Bar[] = [];
  const batches = new Map<number, WorkCall[]>();
  for (const call of calls) {
    const { ran, finishedBy, state } = call.work;
    const by = state === "finished" ? finishedBy : Number.POSITIVE_INFINITY;
    if (ran && state === "finished") bars.push({ ...ran, call, look: call.kind, label: workName(call) });
    else if (by !== undefined && !batches.get(by)?.push(call)) batches.set(by, [call]);
  }
  let proven = 0;
  for (const [end, batch] of [...batches].sort(([a], [b]) => a - b)) {
    const start = Math.max(proven, at(batch, 0).start);
    const call = at(batch, batch.length - 1);
    const label = workName(call) + (batch.length > 1 ? ` and ${batch.length - 1} before it` : "");
    if (Number.isFinite(end)) bars.push({ start, end, call, look: "proven", label });
    else
      bars.push(
        unfinishedBar(
          process,
          batch,
          bars.reduce((time, bar) => Math.max(time, bar.end), start),
        ),
      );
    proven = end;
  }
  return bars.sort((a, b) => a.start - b.start);
}

function rangesIn({ calls, data }: Process): Range[] {
  const used = new Set<number>();
  for (const call of calls) {
    for (let i = call.range; i !== 0 && !used.has(i); i = at(data.timeline.ranges, i).outer) used.add(i);
  }
  return [...used].map((i) => at(data.timeline.ranges, i));
}

export function layOut(process: Process): Layout {
  const rows: Row[] = [];
  let height = 0;
  const add = (row: Omit<Row, "top">) => {
    rows.push({ ...row, top: height });
    height += row.height;
    return at(rows, rows.length - 1);
  };
  const title = (kind: string, { id }: Lane) => (id === 0 ? `other ${kind}s` : `${kind} ${id}`);
  const laneOf = (lanes: Lane[]) => {
    const own = new Set(lanes.map(({ id }) => id));
    return (id: number) => (own.has(id) ? id : 0);
  };

  const threadLane = laneOf(process.timeline.threads);
  const threads = new Map<number, Row>();
  const ranges = rangesIn(process);
  for (const lane of process.timeline.threads) {
    for (let depth = 0; depth <= DEEPEST_RANGE; depth++) {
      const bars = ranges
        .filter((range) => range.depth === depth && threadLane(range.thread) === lane.id)
        .map(
          ({ start, end, name }): Bar => ({ start, end, look: "range", label: at(process.data.timeline.texts, name) }),
        );
      if (bars.length > 0) add({ kind: "range", title: depth === 0 ? "NVTX ranges" : "", height: 20, bars, calls: [] });
    }
    const calls = process.calls.filter((call) => threadLane(call.thread) === lane.id);
    const bars = calls.map(callBar);
    threads.set(lane.id, add({ kind: "thread", title: title("thread", lane), lane, height: 34, bars, calls }));
  }

  const streamLane = laneOf(process.timeline.streams);
  const streams = new Map<number, Row>();
  for (const lane of process.timeline.streams) {
    const work = [...process.workByStream].filter(([id]) => streamLane(id) === lane.id).map(([, calls]) => calls);
    const bars = work.flatMap((calls) => streamBars(process, calls));
    const calls = work.flat().sort((a, b) => a.number - b.number);
    streams.set(lane.id, add({ kind: "stream", title: title("stream", lane), lane, height: 42, bars, calls }));
  }
  return {
    rows,
    height,
    threadRow: (thread) => threads.get(threadLane(thread)),
    streamRow: (stream) => streams.get(streamLane(stream)),
  };
}
