// Where scripts are forbidden, the page is the text report.
import * as it from "./visit.mjs";

await it.visit(
  async ({ page, address, report }) => {
    await page.goto(address);
    await it.assertShows(page.locator("pre"), report.findings[0].kind, ...JSON.parse(process.env.PAGE_HOLDS));
  },
  { javaScriptEnabled: false },
);
