// For tests/benchmarks/page.py: prints the milliseconds until the timeline is first drawn, the CPU time that the page's
// process has used by then, and the milliseconds in which the whole run is drawn.
import * as it from "./visit.mjs";

await it.visit(async ({ page, address }) => {
  const session = await page.context().newCDPSession(page);
  await session.send("Performance.enable");
  await page.addInitScript(() => {
    window.nextFrame = () =>
      new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))));
    window.opened = new Promise((done) => {
      const watch = new MutationObserver(() => document.querySelector("canvas") && done(window.nextFrame()));
      watch.observe(document, { childList: true, subtree: true });
    });
  });
  await page.goto(address);
  const open = await page.evaluate(() => window.opened);
  const { metrics } = await session.send("Performance.getMetrics");
  const redraw = await page.getByRole("button", { name: "Whole run" }).evaluate(async (button) => {
    const start = performance.now();
    button.click();
    return (await window.nextFrame()) - start;
  });
  console.log(JSON.stringify({ open, cpu: 1000 * metrics.find(({ name }) => name === "ProcessTime").value, redraw }));
});
