// Draws the whole canvas: the overview, the time axis, the findings' pins, the rows and their titles.
import { count, duration, seconds } from "../words";
import { paintRow, paintSelection, paintTies } from "./paint_rows";
import { Pen } from "./pen";
import { HEAD_HEIGHT, OVERVIEW_HEIGHT, PIN_Y, type Scene } from "./scene";

const FONT = "system-ui, sans-serif";
const TICK_SPACING = 110;

function paintOverview(pen: Pen, { view, pins, process }: Scene): void {
  const width = view.right - view.left;
  const x = (time: number) => view.left + ((time - view.whole.start) / (view.whole.end - view.whole.start)) * width;
  pen.fill({ x: view.left, y: 4, width, height: 4 }, "rule");
  const shown = { x: x(view.start) - 2, y: 0, width: x(view.end) - x(view.start) + 4, height: OVERVIEW_HEIGHT };
  pen.fill(shown, "accent", 0.25);
  pen.outline(shown, "accent");
  for (const { finding, time } of pins) pen.fill({ x: x(time) - 1, y: 3, width: 2, height: 6 }, finding.severity);
  pen.text(`whole run: ${duration(process.timeline.end - process.timeline.start)}`, 0, 7, view.left - 8, "faint");
}

function paintAxis(pen: Pen, { view }: Scene, height: number): void {
  const least = (view.length * TICK_SPACING) / (view.right - view.left);
  const power = Math.floor(Math.log10(least));
  const step = ([1, 2, 5].find((digit) => digit * 10 ** power >= least) ?? 10) * 10 ** power;
  const digits = Math.min(9, Math.max(0, 9 - Math.floor(Math.log10(step) + 0.01)));
  for (let tick = Math.ceil(view.start / step); tick * step <= view.end; tick++) {
    const x = Math.round(view.x(tick * step));
    pen.fill({ x, y: 20, width: 1, height }, "rule", 0.7);
    if (view.right - x > 70) pen.text(seconds(tick * step, digits), x + 5, 26, TICK_SPACING, "faint");
  }
  pen.text(`in view: ${duration(view.length)}`, 0, 26, view.left - 8, "faint");
}

function paintSummarised(pen: Pen, { view, process }: Scene, height: number): void {
  for (const gap of process.timeline.summarised) {
    const [x, right] = [Math.max(view.x(gap.start), view.left), Math.min(view.x(gap.end), view.right)];
    if (right <= x) continue;
    pen.fill({ x, y: PIN_Y - 10, width: right - x, height }, "faint", 0.1);
    const label = `${count(gap.calls, "call")} summarised`;
    if (right - x > 90) pen.text(label, (x + right) / 2, PIN_Y + 1, right - x - 24, "faint", "center");
  }
}

function paintPins(pen: Pen, { view, pins, selection }: Scene): void {
  const selected = pins.filter(({ finding }) => finding === selection.finding);
  pen.context.font = `600 11px ${FONT}`;
  for (const { finding, number, time } of [...pins, ...selected]) {
    if (time < view.start || time > view.end) continue;
    const x = view.x(time);
    const small = finding.severity === "note" && finding !== selection.finding;
    pen.fill({ x: x - 0.5, y: PIN_Y, width: 1, height: HEAD_HEIGHT - PIN_Y + 4 }, finding.severity);
    pen.dot(x, PIN_Y, small ? 3.5 : 9, finding.severity);
    if (!small) pen.text(String(number), x, PIN_Y + 1, 30, "on-badge", "center");
  }
}

export function paint(canvas: HTMLCanvasElement, scene: Scene): void {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  const { view } = scene;
  view.left = Math.min(160, width / 4);
  view.right = width;
  if (width === 0) return;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = new Pen(canvas);
  pen.context.scale(devicePixelRatio, devicePixelRatio);
  pen.context.textBaseline = "middle";
  pen.context.font = `12px ${FONT}`;
  paintOverview(pen, scene);
  paintAxis(pen, scene, height);
  paintSummarised(pen, scene, height);

  const rows = scene.layout.rows.filter((row) => scene.top(row) < height && scene.top(row) + row.height > HEAD_HEIGHT);
  pen.clipped({ x: 0, y: HEAD_HEIGHT, width, height }, () => {
    for (const [i, row] of rows.entries()) {
      const [middle, detail] = [scene.top(row) + row.height / 2, row.activity?.detail];
      pen.text(row.title, 0, middle - (detail ? 7 : 0), view.left - 8, row.activity ? "text" : "faint");
      if (detail)
        pen.text(detail.length > 22 ? `…${detail.slice(-21)}` : detail, 0, middle + 7, view.left - 8, "faint");
      const joined = row.kind === "range" || rows[i + 1]?.kind === "stuck";
      if (!joined) pen.fill({ x: 0, y: scene.top(row) + row.height - 1, width, height: 1 }, "rule");
    }
    pen.clipped({ x: view.left, y: 0, width, height }, () => {
      for (const row of rows) paintRow(pen, scene, row);
      paintTies(pen, scene);
      paintSelection(pen, scene);
    });
  });
  pen.fill({ x: 0, y: HEAD_HEIGHT - 1, width, height: 1 }, "rule");
  pen.text("findings", 0, PIN_Y, view.left - 8, "faint");
  paintPins(pen, scene);
}
