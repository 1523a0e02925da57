// What holds for every trace: each part of the page opens, nothing is lost off its edge, and no text became markup.
import assert from "node:assert/strict";
import * as it from "./visit.mjs";

await it.visit(async ({ page, address, report }) => {
  await it.open(page, address);
  const loud = report.findings.find(({ severity }) => severity !== "note");
  const whole = report.complete && report.processes.every(({ ending }) => ending === "exited");
  assert.equal(await page.locator("header").getAttribute("class"), loud?.severity ?? (whole ? "good" : "warning"));
  assert.equal(await page.locator("#caveats").count(), Number(!report.complete));
  if (report.findings[0]?.streams.length) assert.ok(await page.locator("#streams .running").first().isVisible());
  const summarised = report.processes.some(({ calls }) => calls > 50_000);
  assert.equal(await page.locator("#summarised").count(), Number(summarised));

  for (const [i, entry] of (await page.locator("#findings .entry:visible").all()).entries()) {
    await entry.click();
    assert.equal((await it.selectedCall(page)).number, report.findings[i].call);
  }
  if (summarised) {
    await page.getByRole("button", { name: "Whole run" }).click();
    assert.ok((await it.pixels(page, "activity")).count > 500);
  }
  for (const tab of await page.getByRole("tab").all()) await tab.click();
  await it.openTab(page, "Kernels");
  await page.evaluate(() => {
    for (const folded of document.querySelectorAll("details")) folded.open = true;
    for (const more of document.querySelectorAll(".more")) more.click();
  });

  const text = await page.evaluate(() => document.title + document.body.textContent);
  for (const wanted of JSON.parse(process.env.PAGE_HOLDS)) assert.ok(text.includes(wanted), wanted.slice(0, 200));
  assert.doesNotMatch(text, /[\p{Cc}\u202e]/u);
  assert.equal(await page.locator("img, marquee").count(), 0);
  for (const width of [1400, 500]) {
    await page.setViewportSize({ width, height: 900 });
    await it.painted(page);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `too wide for ${width}`);
  }
});
