// A fault with two equal suspects, reached by a link in a small window.
import assert from "node:assert/strict";
import * as it from "./visit.mjs";

await it.visit(
  async ({ page, address, report }) => {
    const [fault] = report.findings;
    await it.open(page, `${address}#finding-1`);
    assert.ok((await page.locator("#finding").boundingBox()).y < 250);
    assert.equal(fault.tied.length, 2);
    const blamed = await page.locator("#last-calls .blamed .link").allInnerTexts();
    assert.deepEqual(blamed.map(it.wholeNumber), fault.tied.map(({ call }) => call).toSorted());

    const calls = page.locator("#calls");
    await page.getByLabel("Which calls").selectOption("All calls");
    const found = async (text) => {
      await calls.getByRole("searchbox").fill(text);
      return it.rowCount(calls);
    };
    assert.ok((await found("1x1x1 grid")) > 0);
    assert.ok((await found('"grid 1x1x1"')) > 0);
    assert.equal(await found('"1x1x1 grid"'), 0);
    assert.equal(await found(`${fault.call} cudaLaunchKernel ${it.place(fault.site)}`), 1);
    assert.ok((await calls.locator("td.arguments").first().boundingBox()).width > 200);

    await page.goto(`${address}#finding-99`);
    await it.assertShows(page.getByRole("alert"), "There is no finding 99");
  },
  { viewport: { width: 700, height: 500 } },
);
