// For tests/benchmarks/page.py: prints the milliseconds until the timeline is first drawn, and for one redraw of all.
import * as it from "./visit.mjs";

await it.visit(async ({ page, address }) => {
  await it.open(page, address);
  const open = await page.evaluate(() => performance.now());
  const redraw = await page.getByRole("button", { name: "Whole run" }).evaluate(async (button) => {
    const start = performance.now();
    button.click();
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - start;
  });
  console.log(JSON.stringify({ open, redraw }));
});
