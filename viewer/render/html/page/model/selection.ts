// What the reader is looking at. The parts of the page follow it, and know nothing of each other.
import type { Data, Finding } from "./data";
import { type Call, Process } from "./process";

/** "call" marks a call where it is; "moment" also brings it into view. */
type Change = "process" | "finding" | "call" | "moment" | "theme";

export class Selection {
  /** In the order in which they are listed and numbered. */
  readonly findings: Finding[];
  process: Process | undefined;
  finding: Finding | undefined;
  call: Call | undefined;
  private readonly listeners: [Change, () => void][] = [];

  constructor(readonly data: Data) {
    const rank = (finding: Finding) => {
      if (finding.fatal) return 0;
      if (finding.fails) return 1;
      if (finding.severity === "note") return 4;
      return finding.known ? 3 : 2;
    };
    this.findings = [...data.report.findings].sort((a, b) => rank(a) - rank(b)).concat(data.report.suppressed);
  }

  on(changes: Change[], listener: () => void): void {
    for (const change of changes) this.listeners.push([change, listener]);
  }

  announce(change: Change): void {
    for (const [wanted, listener] of this.listeners) if (wanted === change) listener();
  }

  showProcess(index: number): void {
    if (this.process?.index === index) return;
    this.process = new Process(this.data, index);
    this.call = undefined;
    if (!this.finding?.processes.includes(index)) this.finding = undefined;
    this.announce("process");
    if (!this.finding) this.announce("finding");
    this.announce("call");
  }

  showFinding(finding: Finding): void {
    this.showProcess(finding.process);
    this.finding = finding;
    this.call = this.process?.find(finding.call);
    this.announce("finding");
    this.announce("call");
  }

  markCall(call: Call): void {
    this.call = call;
    this.announce("call");
  }

  showCall(call: Call): void {
    this.markCall(call);
    this.announce("moment");
  }
}

export function needsAttention(finding: Finding): boolean {
  if (finding.reason !== undefined) return false;
  return Boolean(finding.fails) || (finding.severity !== "note" && (finding.fatal || !finding.known));
}
