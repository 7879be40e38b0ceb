// Times the page in Chromium: node tests/browser/measure.js [FOLDER OF A LARGE PALACE]
// The palace is only read. Each time ends once the frame that shows the result has been drawn.

import { resolve } from "node:path";
import { World, launch, longTranscript } from "./world.js";

const QUERIES = 10;
const SCROLLED_FRAMES = 600;
const PIXELS_A_FRAME = 100;

function report(name, times) {
  const sorted = times.toSorted((a, b) => a - b);
  const at = (share) => sorted[Math.min(sorted.length - 1, Math.floor(share * sorted.length))].toFixed(1);
  console.log(`${name}: median ${at(0.5)} ms, 95th percentile ${at(0.95)} ms, worst ${at(1)} ms, of ${times.length}`);
}

/** Runs in the page. `drawn` settles with the time from the last key or click to the frame after loading ends. */
function stopwatch() {
  let [start, finish] = [0, null];
  for (const type of ["keydown", "click"]) addEventListener(type, (event) => (start = event.timeStamp), true);
  window.arm = () => void (window.drawn = new Promise((resolve) => (finish = resolve)));
  new MutationObserver(() => {
    if (!finish || document.querySelector("[aria-busy]")) return;
    const done = finish;
    finish = null;
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
  }).observe(document, { subtree: true, attributeFilter: ["aria-busy"] });
}

async function open(browser, address) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 860 } });
  await page.addInitScript(stopwatch);
  await page.goto(address);
  await page.locator("h1").waitFor();
  return page;
}

async function timed(page, act) {
  await page.evaluate(() => window.arm());
  await act();
  return page.evaluate(() => window.drawn);
}

const follow = (page, selector) => timed(page, () => page.locator(selector).first().click());

async function typing(browser, world, palace) {
  const { drawers } = world.json("--palace", palace, "status");
  const queries = Array.from({ length: QUERIES }, (_, at) => {
    const offset = String(Math.floor((at * drawers) / QUERIES));
    const [{ text }] = world.json("--palace", palace, "list", "--limit", "1", "--offset", offset).drawers;
    return (text.match(/[A-Za-z]{2,}/g) ?? ["memory"]).slice(0, 6).join(" ");
  });
  const page = await open(browser, await world.start("--palace", palace, "ui", "--no-open", "--read-only"));
  const times = [];
  for (const query of queries) {
    await page.keyboard.press("Control+k");
    for (const key of query) times.push(await timed(page, () => page.keyboard.press(key)));
  }
  report(`Keystroke to results, ${drawers} drawers`, times);
  const views = { "#/": [], "#/search": [], "#/conversations": [] };
  for (let round = 0; round < 5; round++) {
    for (const [view, own] of Object.entries(views)) own.push(await follow(page, `#views a[href="${view}"]`));
  }
  for (const [view, own] of Object.entries(views)) report(`Opening ${view}`, own);
  await page.close();
}

async function scrolling(browser, world) {
  world.run(["mine", world.write("long.jsonl", longTranscript(10_000)), "--mode", "convos"]);
  const page = await open(browser, await world.start("ui", "--no-open"));
  const times = [];
  for (const turn of [9990, 7301, 120, 2500, 5000]) {
    await timed(page, () => page.getByRole("searchbox").fill(`number${turn} `));
    times.push(await follow(page, ".entry-link"));
  }
  report("Opening a hit in a conversation of 10,000 turns", times);
  const scroll = async ([frames, pixels]) => {
    const [gaps, frame] = [[], () => new Promise(requestAnimationFrame)];
    let blank = 0;
    for (let last = await frame(); gaps.length < frames; last += gaps.at(-1)) {
      scrollBy(0, gaps.length < frames / 2 ? pixels : -pixels);
      gaps.push((await frame()) - last);
      blank += document.elementFromPoint(innerWidth / 2, innerHeight / 2).matches(".block:empty");
    }
    return { gaps, blank };
  };
  const { gaps, blank } = await page.evaluate(scroll, [SCROLLED_FRAMES, PIXELS_A_FRAME]);
  report(`Frame to frame, scrolling ${PIXELS_A_FRAME} pixels each (${blank} showed a gap)`, gaps);
}

const [browser, large, long] = [await launch(), new World(), new World({ hasModel: false })];
try {
  if (process.argv[2]) await typing(browser, large, resolve(process.argv[2]));
  large.stop();
  await scrolling(browser, long);
} finally {
  await browser.close();
  [large, long].forEach((world) => world.remove());
}
