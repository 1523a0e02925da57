// The few shapes of which the timeline is made.
import { cssColour } from "../dom";
import { printable } from "../words";

export interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

export class Pen {
  readonly context: CanvasRenderingContext2D;
  private readonly colours = new Map<string, string>();
  private readonly hatches = new Map<string, CanvasPattern | string>();

  constructor(canvas: HTMLCanvasElement) {
    this.context = canvas.getContext("2d") as CanvasRenderingContext2D;
  }

  colour(name: string): string {
    const colour = this.colours.get(name) ?? cssColour(name);
    this.colours.set(name, colour);
    return colour;
  }

  fill({ x, y, width, height }: Box, colour: string, opacity = 1): void {
    this.context.globalAlpha = opacity;
    this.context.fillStyle = this.colour(colour);
    this.context.fillRect(x, y, width, height);
    this.context.globalAlpha = 1;
  }

  outline({ x, y, width, height }: Box, colour: string, thickness = 1): void {
    this.context.strokeStyle = this.colour(colour);
    this.context.lineWidth = thickness;
    this.context.strokeRect(x + 0.5, y + 0.5, Math.max(0, width - 1), height - 1);
  }

  /** Stripes mark whatever is a bound or a summary, and no measurement. */
  hatch(box: Box, colour: string): void {
    const hatch = this.hatches.get(colour) ?? this.makeHatch(colour);
    this.hatches.set(colour, hatch);
    this.context.fillStyle = hatch;
    this.context.fillRect(box.x, box.y, box.width, box.height);
  }

  /** Cut short where it is wider than `room`. */
  text(text: string, x: number, y: number, room: number, colour: string, align: CanvasTextAlign = "left"): void {
    const { context } = this;
    let shown = printable(text.slice(0, Math.ceil(room / 3)));
    for (let length = shown.length; length > 2 && context.measureText(shown).width > room; ) {
      length = Math.min(length - 1, Math.floor((length * room) / context.measureText(shown).width));
      shown = `${shown.slice(0, length)}…`;
    }
    context.fillStyle = this.colour(colour);
    context.textAlign = align;
    context.fillText(shown, x, y);
  }

  /** It leaves and arrives upright. */
  arrow(fromX: number, fromY: number, x: number, y: number, colour: string): void {
    const { context } = this;
    const neck = y + (y < fromY ? 6 : -6);
    context.strokeStyle = context.fillStyle = this.colour(colour);
    context.lineWidth = 1.5;
    context.beginPath();
    context.moveTo(fromX, fromY);
    context.bezierCurveTo(fromX, (fromY + neck) / 2, x, (fromY + neck) / 2, x, neck);
    context.stroke();
    context.fill(new Path2D(`M${x} ${y}L${x - 4} ${neck}H${x + 4}Z`));
    this.dot(fromX, fromY, 2.5, colour);
  }

  dot(x: number, y: number, radius: number, colour: string): void {
    this.context.fillStyle = this.colour(colour);
    this.context.beginPath();
    this.context.arc(x, y, radius, 0, 2 * Math.PI);
    this.context.fill();
  }

  clipped({ x, y, width, height }: Box, draw: () => void): void {
    this.context.save();
    this.context.beginPath();
    this.context.rect(x, y, width, height);
    this.context.clip();
    draw();
    this.context.restore();
  }

  private makeHatch(colour: string): CanvasPattern | string {
    const tile = document.createElement("canvas");
    tile.width = tile.height = 8;
    const context = tile.getContext("2d") as CanvasRenderingContext2D;
    context.fillStyle = context.strokeStyle = this.colour(colour);
    context.globalAlpha = 0.13;
    context.fillRect(0, 0, 8, 8);
    context.globalAlpha = 0.22;
    context.lineWidth = 2;
    context.stroke(new Path2D("M-2 2L2 -2M0 8L8 0M6 10L10 6"));
    return this.context.createPattern(tile, "repeat") ?? this.colour(colour);
  }
}
