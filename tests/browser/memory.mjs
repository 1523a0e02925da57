// A PyTorch program's tensors: over time by line, and the flame graph of the peak.
import assert from "node:assert/strict";
import * as it from "./visit.mjs";

await it.visit(async ({ page, address, report }) => {
  await it.open(page, address);
  await it.openTab(page, "Memory");
  const upload = it.place(report.findings[0].site);
  await it.assertShows(page.locator("#memory-chart .u-legend"), upload);

  const chart = page.locator("#memory-chart .u-over");
  await chart.scrollIntoViewIfNeeded();
  const { x, y, width } = await chart.boundingBox();
  const seconds = () => page.locator("#memory-chart").getAttribute("data-seconds");
  const whole = await seconds();
  await page.mouse.move(x + width / 2, y + 20);
  await page.mouse.down();
  await page.mouse.move(x + width - 10, y + 20, { steps: 4 });
  await page.mouse.up();
  await it.painted(page);
  const zoomed = await seconds();
  assert.notEqual(zoomed, whole);

  // The zoom outlasts a redrawing, and the theme a reload.
  await page.getByRole("button", { name: "Dark theme" }).click();
  await it.painted(page);
  assert.equal(await seconds(), zoomed);

  const flames = page.locator("#peak .flame");
  await it.assertShows(flames.first(), "all: ");
  await it.assertShows(page.locator("#peak .flames"), upload);
  await flames.nth(1).click();
  assert.ok(!(await flames.first().innerText()).startsWith("all: "));
  await flames.first().click();
  await it.assertShows(flames.first(), "all: ");

  await page.reload();
  await page.getByRole("button", { name: "Light theme" }).waitFor();
});
