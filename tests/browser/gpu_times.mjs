// A trace with --gpu-times: kernels are solid bars, and the table has their times.
import assert from "node:assert/strict";
import * as it from "./visit.mjs";

await it.visit(async ({ page, address, report }) => {
  await it.open(page, address);
  assert.ok(await page.locator("#timed").isVisible());
  const idle = /([\d.]+) ms$/.exec(await page.locator("#finding .badge").last().innerText())[1];
  assert.ok(Math.abs(idle - report.findings[0].gpu_idle_ns / 1e6) <= 0.5);
  const kernel = await it.pixels(page, "launch");
  assert.ok(kernel.count > 5000);
  await page.mouse.click(kernel.x, kernel.y);
  await it.assertShows(page.locator("#call"), "cudaLaunchKernel");

  // The host waited for both kernels of each step, and for little else.
  await it.openTab(page, "Kernels");
  const totals = await page.locator("#kernels tbody td:nth-child(3)").allInnerTexts();
  const ms = totals.reduce((sum, text) => sum + Number(/^([\d.]+) ms$/.exec(text)[1]), 0);
  assert.ok(Math.abs(ms / (report.findings[0].waited_ns / 1e6) - 1) < 0.05, `${totals}`);
});
