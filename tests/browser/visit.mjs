// Opens a page in headless Chromium for a scenario. Any console message, script error or request fails it.
//
// tests/cli/test_page.py runs each scenario as `node SCENARIO CHROMIUM PAGE REPORT`, where REPORT is the JSON report.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const [executablePath, file, reportFile] = process.argv.slice(2);

export async function visit(scenario, options = {}) {
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  try {
    const address = pathToFileURL(file).href;
    const page = await browser.newPage({ viewport: { width: 1400, height: 1000 }, offline: true, ...options });
    const problems = [];
    page.on("console", (message) => problems.push(`console: ${message.text()}`));
    page.on("pageerror", (error) => problems.push(`error: ${error.stack}`));
    page.on(
      "request",
      (request) => request.url().split("#")[0] === address || problems.push(`request: ${request.url()}`),
    );
    try {
      await scenario({ page, address, report: reportFile && JSON.parse(readFileSync(reportFile, "utf8")) });
    } finally {
      assert.deepEqual(problems, []);
    }
  } finally {
    await browser.close();
  }
}

export async function open(page, address) {
  await page.goto(address);
  await page.locator("h1").waitFor();
  await painted(page);
}

export function painted(page) {
  return page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
}

export async function assertShows(locator, ...texts) {
  const shown = await locator.innerText();
  for (const text of texts) assert.ok(shown.includes(text), `"${text}" is not in: ${shown.slice(0, 2000)}`);
}

export const place = ({ file, line }) => `${file.split("/").pop()}:${line}`;

export const wholeNumber = (text) => Number(/\d[\d,]*/.exec(text)[0].replaceAll(",", ""));

/** The seconds between which the timeline lies. */
export async function view(page) {
  const label = await page.locator("#timeline canvas").getAttribute("aria-label");
  const [start, end] = label.match(/-?\d+\.\d+/g).map(Number);
  return { start, end, length: end - start };
}

export async function selectedCall(page) {
  const bar = page.locator("#call .bar");
  const time = /(\d+\.\d+) s/.exec(await bar.locator(".faint").innerText())[1];
  return { number: wholeNumber(await bar.locator("strong").innerText()), time: Number(time) };
}

export async function assertShowsMoment(page, finding) {
  await assertShows(page.locator("#finding"), finding.message.slice(0, 200), finding.advice.slice(0, 200));
  const [call, { start, end }] = [await selectedCall(page), await view(page)];
  assert.equal(call.number, finding.call);
  assert.ok(start - 1e-6 <= call.time && call.time <= end, `${call.time} is not within ${start} and ${end}`);
}

/** How many of the timeline's pixels have this colour of the theme, and where in the window the middle one is. */
export async function pixels(page, colour) {
  await painted(page);
  return page.locator("#timeline canvas").evaluate((canvas, name) => {
    const wanted = getComputedStyle(canvas).getPropertyValue(`--${name}`).trim().slice(1);
    const value = Number.parseInt(`ff${wanted.match(/../g).reverse().join("")}`, 16);
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
    copy.drawImage(canvas, 0, 0);
    const image = new Uint32Array(copy.getImageData(0, 0, canvas.width, canvas.height).data.buffer);
    const found = [...image.keys()].filter((i) => image[i] === value);
    const row = Math.floor(found[found.length >> 1] / canvas.width);
    const inRow = found.filter((i) => Math.floor(i / canvas.width) === row);
    const { left, top } = canvas.getBoundingClientRect();
    return { count: found.length, x: left + (inRow[inRow.length >> 1] % canvas.width), y: top + row };
  }, colour);
}

export function openTab(page, name) {
  return page.getByRole("tab", { name }).click();
}

/** The number of rows that pass a table's search, on all its pages. */
export async function rowCount(table) {
  const status = await table.getByRole("status").innerText();
  return status.includes(" of ") ? wholeNumber(status.split(" of ")[1]) : 0;
}

export async function clickEveryFinding(page, report) {
  for (const group of await page.locator("#findings details:not([open]) > summary").all()) await group.click();
  const entries = await page.locator("#findings .entry").all();
  assert.equal(entries.length, report.findings.length);
  for (const [i, entry] of entries.entries()) {
    await entry.click();
    await assertShowsMoment(page, report.findings[i]);
  }
}
