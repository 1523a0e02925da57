// The demo's trace: a fault in one process, a leak and a hidden sync in another.
import assert from "node:assert/strict";
import * as it from "./visit.mjs";

await it.visit(async ({ page, address, report }) => {
  const [fault, leak, sync] = ["device-fault", "leak", "hidden-sync"].map((kind) =>
    report.findings.find((finding) => finding.kind === kind),
  );
  const show = (finding) => page.locator("#findings .entry").nth(report.findings.indexOf(finding)).click();
  await it.open(page, address);
  assert.equal(await page.locator("header.error #gate.error").count(), 1);
  await it.assertShowsMoment(page, fault);
  await it.assertShows(page.locator("#finding"), fault.site.source.trim(), ...fault.evidence);
  assert.ok(await page.locator("#untimed").isVisible());
  assert.equal(await page.locator("#summarised").count(), 0);

  // Library frames stay folded until they are asked for.
  const frames = page.locator("#finding .frame:visible");
  await page.locator("#finding .stack > summary").click();
  assert.equal(await frames.count(), fault.stack.filter((frame) => frame.own).length);
  for (const run of await page.locator("#finding .library > summary").all()) await run.click();
  assert.equal(await frames.count(), fault.stack.length);
  await page.locator("#finding .stack > summary").click();

  const line = (offset) => it.place({ ...fault.site, line: fault.site.line + offset });
  await it.assertShows(page.locator("#streams .finished"), line(-1));
  await it.assertShows(page.locator("#streams .running"), line(0));
  await it.assertShows(page.locator("#streams .pending"), line(2));
  await it.assertShows(page.locator("#last-calls .blamed"), line(0));
  await it.assertShows(page.locator("#last-calls tr").last(), "cudaMemcpy", fault.error);
  assert.ok((await it.pixels(page, "stuck")).count > 500);

  const seenAt = fault.related.find(({ role }) => role === "seen-at");
  const failed = await it.pixels(page, "failed");
  await page.mouse.move(failed.x, failed.y);
  await it.assertShows(page.getByRole("tooltip"), fault.error, it.place(seenAt.site));
  await page.mouse.click(failed.x, failed.y);
  assert.equal((await it.selectedCall(page)).number, seenAt.call);

  await it.clickEveryFinding(page, report);

  await show(fault);
  await page.getByLabel("Process", { exact: true }).selectOption({ index: sync.process });
  assert.ok((await page.locator("#crash").isHidden()) && (await page.locator("#finding").isHidden()));

  await show(sync);
  assert.ok(await page.locator("#crash").isHidden());
  assert.equal(await page.getByLabel("Process", { exact: true }).evaluate((list) => list.selectedIndex), sync.process);
  assert.ok((await it.pixels(page, "hidden")).count > 1000);
  await page.getByLabel("Which calls").selectOption("Hidden waits");
  assert.equal(await it.rowCount(page.locator("#calls")), sync.count);
  await page.locator("#call .link").click();
  assert.equal((await it.selectedCall(page)).number, sync.related.find(({ role }) => role === "waited-for").call);

  await show(leak);
  await it.openTab(page, "Live objects");
  const leaked = await page.locator("#live tbody tr").first().locator("td").allInnerTexts();
  assert.deepEqual([leaked[1], leaked[2], leaked[6]], [`${it.place(leak.site)} leak`, "stream", String(leak.count)]);
  await it.assertShows(page.locator("#live-chart .u-legend"), it.place(leak.site));

  await it.openTab(page, "Kernels");
  await it.assertShows(page.locator("#kernels tbody tr").first(), "diffuse", "12", "4096×1×1", "256×1×1");
  await it.openTab(page, "Requested waits");
  assert.equal(await it.rowCount(page.locator("#syncs")), report.syncs.length);
  await it.openTab(page, "Run");
  assert.equal(await it.rowCount(page.locator("#processes")), report.processes.length);

  await page.reload();
  await it.assertShowsMoment(page, leak);
});
