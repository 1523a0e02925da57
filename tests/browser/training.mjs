// A PyTorch training loop with NVTX ranges, with the mouse and then with the keyboard alone.
import assert from "node:assert/strict";
import * as it from "./visit.mjs";

const close = (a, b) => assert.ok(Math.abs(a / b - 1) < 0.01, `${a} is not ${b}`);

/** The loop's .item(), which is a warning or a note according to how long it happened to wait. */
const readBack = ({ findings }) =>
  findings.find(({ site, waited_ns }) => waited_ns && site.source?.includes(".item()"));

async function useMouse(page, report) {
  const sync = readBack(report);
  const [summary] = report.processes;
  await it.clickEveryFinding(page, report);
  await page.locator(".entry").nth(report.findings.indexOf(sync)).click();
  await it.assertShows(page.locator("#call"), it.place(sync.site), ...sync.ranges);
  assert.ok((await it.pixels(page, "range")).count > 1000);

  const wait = await it.pixels(page, "hidden");
  const first = await it.view(page);
  await page.mouse.move(wait.x, wait.y);
  await page.keyboard.down("Control");
  await page.mouse.wheel(0, -100);
  await page.keyboard.up("Control");
  assert.ok((await it.pixels(page, "hidden")).count > wait.count);
  const zoomed = await it.view(page);
  assert.ok(zoomed.start > first.start && zoomed.end < first.end);
  await page.mouse.down();
  await page.mouse.move(wait.x + 100, wait.y);
  await page.mouse.up();
  assert.ok((await it.view(page)).start < zoomed.start);
  close((await it.view(page)).length, zoomed.length);
  await page.getByRole("button", { name: "Whole run" }).click();
  assert.ok((await it.view(page)).length > 10 * first.length);

  const calls = page.locator("#calls");
  await page.getByLabel("Which calls").selectOption("All calls");
  assert.equal(await it.rowCount(calls), summary.calls);
  await calls.getByRole("searchbox").fill(`${sync.api.toUpperCase()} ${it.place(sync.site)}`);
  const found = await calls.locator("tbody tr").allInnerTexts();
  assert.ok(found.length > 1 && found.every((row) => row.includes(sync.api) && row.includes(it.place(sync.site))));
  await calls.getByRole("button", { name: "Took" }).click();
  const took = (await calls.locator("tbody td:nth-child(7)").allInnerTexts()).map((text) => {
    const [value, unit] = text.split(" ");
    return value * 1000 ** ["ns", "µs", "ms", "s"].indexOf(unit);
  });
  assert.deepEqual(
    took,
    took.toSorted((a, b) => b - a),
  );
  const link = calls.locator("tbody .link").last();
  await link.click();
  assert.equal((await it.selectedCall(page)).number, it.wholeNumber(await link.innerText()));
  await calls.getByRole("searchbox").fill("no such thing");
  assert.equal(await it.rowCount(calls), 0);

  await it.openTab(page, "Kernels");
  const kernels = page.locator("#kernels");
  const next = kernels.getByRole("button", { name: "Next" });
  let launches = 0;
  for (let more = true; more; ) {
    for (const cell of await kernels.locator("tbody td:nth-child(2)").allInnerTexts()) launches += it.wholeNumber(cell);
    more = (await next.isVisible()) && (await next.isEnabled());
    if (more) await next.click();
  }
  assert.equal(launches, summary.launches);

  await it.openTab(page, "Live objects");
  const lines = page.locator("#live-chart .u-series");
  const drawn = await lines.count();
  await page.locator("#live input:checked").first().click();
  assert.equal(await lines.count(), drawn - 1);
}

async function useKeyboard(page, report) {
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  const tabTo = async (selector) => {
    for (let presses = 0; !(await page.locator(`${selector}:focus`).count()); presses++) {
      assert.ok(presses < 60, `Tab never reaches ${selector}`);
      await press("Tab");
    }
  };
  await page
    .getByText("Notes")
    .first()
    .evaluate((summary) => summary.parentElement.setAttribute("open", ""));
  const ground = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor.match(/\d+/).map(Number)[0]);
  assert.ok((await ground()) < 64);
  await tabTo("header .bar > button");
  await press("Enter");
  assert.ok((await ground()) > 192);

  await tabTo(".entry");
  await press("ArrowDown");
  await it.assertShowsMoment(page, report.findings[1]);
  await press("ArrowUp");
  await it.assertShowsMoment(page, report.findings[0]);
  const sync = readBack(report);
  await press(...Array(report.findings.indexOf(sync)).fill("ArrowDown"));
  await it.assertShowsMoment(page, sync);

  await tabTo("canvas");
  const first = await it.view(page);
  await press("w");
  close((await it.view(page)).length, first.length / 2);
  await press("s", "a");
  assert.ok((await it.view(page)).start < first.start);
  await press("ArrowLeft");
  assert.equal((await it.selectedCall(page)).number, sync.call - 1);
  await press("ArrowDown", "ArrowDown", "Enter");
  await it.assertShows(page.locator("#call"), "stream 1");
  assert.notEqual((await it.view(page)).length, first.length);

  await tabTo("[role=tab]");
  await press("ArrowRight");
  assert.ok(await page.locator("#kernels").isVisible());
}

await it.visit(
  async ({ page, address, report }) => {
    await it.open(page, address);
    await useMouse(page, report);
    await page.goto("about:blank");
    await it.open(page, address);
    await useKeyboard(page, report);
  },
  { colorScheme: "dark" },
);
