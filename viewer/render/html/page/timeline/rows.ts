// Lays a process out as rows of bars: each thread under its NVTX ranges, then the streams.
import { type Activity, at, type Range, type Span } from "../model/data";
import type { Call, Process, WorkCall } from "../model/process";
import { workName } from "../report/call";
import { count, duration } from "../words";

const DEEPEST_RANGE = 5;

/** Each has a colour of its name in the style sheet. */
export type Look = Call["kind"] | "hidden" | "failed" | "range" | "proven" | "unproven" | "stuck";

export interface Bar extends Span {
  look: Look;
  label: string;
  /** Of work that was proven finished at one time, the last launch. */
  call?: Call;
}

export interface Row {
  kind: "range" | "thread" | "stream" | "stuck";
  title: string;
  activity?: Activity;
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
  /** The row that holds the call's work, if it has any. */
  workRow: (call: Call) => Row | undefined;
}

function callBar(call: Call): Bar {
  const { start, end, api, wait } = call;
  if (call.outcome === "unfinished") return { start, end, call, look: "failed", label: `${api} never returned` };
  if (call.outcome === "failed") return { start, end, call, look: "failed", label: `${api}: ${call.result}` };
  if (!wait) return { start, end, call, look: call.kind, label: api };
  return { start, end, call, look: wait.hidden ? "hidden" : "sync", label: `${api} waited ${duration(wait.ns)}` };
}

const isStuck = ({ work }: Call) => work?.state === "running" || work?.state === "pending";

/** The work that a fault or a hang left on one stream. */
function stuckBar(process: Process, calls: WorkCall[]): Bar {
  const running = calls.filter(({ work }) => work.state === "running");
  const pending = calls.length - running.length;
  const call = running.find(({ number }) => number === process.stoppedBy?.call) ?? running[0] ?? at(calls, 0);
  const { start } = at(calls, 0);
  const end = Math.max(start, process.reportingCall()?.end ?? process.timeline.end);
  if (running.length === 0)
    return { start, end, call, look: "unproven", label: `${count(pending, "operation")} pending` };
  const others = running.length > 1 ? ` or ${running.length - 1} more` : "";
  const label = `running: ${workName(call)}${others}${pending > 0 ? `; ${pending} pending` : ""}`;
  return { start, end, call, look: "stuck", label };
}

/** Without a GPU time, work shares a bar with all that was proven finished at the same time. */
function streamBars(process: Process, calls: WorkCall[]): Bar[] {
  const bars: Bar[] = [];
  const batches = new Map<number, WorkCall[]>();
  for (const call of calls.filter((it) => !isStuck(it))) {
    const { ran, finishedBy = Number.POSITIVE_INFINITY } = call.work;
    if (ran) bars.push({ ...ran, call, look: call.kind, label: workName(call) });
    else if (!batches.get(finishedBy)?.push(call)) batches.set(finishedBy, [call]);
  }
  let proven = 0;
  for (const [by, batch] of [...batches].sort(([a], [b]) => a - b)) {
    const call = batch.filter(({ kind }) => kind === "launch").pop() ?? at(batch, batch.length - 1);
    const start = Math.max(proven, at(batch, 0).start);
    // What only the report knows to have finished did so before the stream came to stand still.
    const stillSince = process.timeline.end - (process.stoppedBy?.waited_ns ?? 0);
    const end = Math.max(
      start,
      Math.min(by, call.work.state === "finished" && !call.work.finishedBy ? stillSince : process.timeline.end),
    );
    const label = (batch.length > 1 ? `${count(batch.length, "operation")}, with ` : "") + workName(call);
    if (call.work.state === "finished") bars.push({ start, end, call, look: "proven", label });
    else bars.push({ start, end, call, look: "unproven", label: `${label}; never proven finished` });
    proven = end;
  }
  return bars;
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
  const title = (kind: string, { id }: Activity) => (id === 0 ? `other ${kind}s` : `${kind} ${id}`);
  const rowOf = (activities: Activity[]) => {
    const own = new Set(activities.map(({ id }) => id));
    return (id: number) => (own.has(id) ? id : 0);
  };

  const threadRowId = rowOf(process.timeline.threads);
  const threads = new Map<number, Row>();
  const ranges = rangesIn(process);
  for (const activity of process.timeline.threads) {
    for (let depth = 0; depth <= DEEPEST_RANGE; depth++) {
      const bars = ranges
        .filter((range) => range.depth === depth && threadRowId(range.thread) === activity.id)
        .map(
          ({ start, end, name }): Bar => ({ start, end, look: "range", label: at(process.data.timeline.texts, name) }),
        );
      if (bars.length > 0) add({ kind: "range", title: depth === 0 ? "NVTX ranges" : "", height: 20, bars, calls: [] });
    }
    const calls = process.calls.filter((call) => threadRowId(call.thread) === activity.id);
    const bars = calls.map(callBar);
    threads.set(
      activity.id,
      add({ kind: "thread", title: title("thread", activity), activity, height: 34, bars, calls }),
    );
  }

  const streamRowId = rowOf(process.timeline.streams);
  const streams = new Map<number, Row>();
  const stuck = new Map<number, Row>();
  for (const activity of process.timeline.streams) {
    const work = [...process.workByStream].filter(([id]) => streamRowId(id) === activity.id).map(([, calls]) => calls);
    const bars = work.flatMap((calls) => streamBars(process, calls));
    const calls = work.flat().sort((a, b) => a.number - b.number);
    streams.set(
      activity.id,
      add({ kind: "stream", title: title("stream", activity), activity, height: 42, bars, calls }),
    );
    const left = work.map((all) => all.filter(isStuck)).flatMap((it) => (it.length > 0 ? stuckBar(process, it) : []));
    if (left.length > 0)
      stuck.set(activity.id, add({ kind: "stuck", title: "unfinished", height: 29, bars: left, calls: [] }));
  }
  return {
    rows,
    height,
    threadRow: (thread) => threads.get(threadRowId(thread)),
    streamRow: (stream) => streams.get(streamRowId(stream)),
    workRow: (call) => call.work && (isStuck(call) ? stuck : streams).get(streamRowId(call.stream)),
  };
}
