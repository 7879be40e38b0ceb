// Takes docs/viewer.png, of an invented palace: node tests/browser/screenshot.js

import { join } from "node:path";
import { furnish } from "./invented.js";
import { World, launch } from "./world.js";

const [browser, world] = [await launch(), new World()];
try {
  furnish(world, 16);
  const page = await browser.newPage({ viewport: { width: 1200, height: 1040 }, locale: "en-GB" });
  await page.goto(await world.start("ui", "--no-open"));
  await page.locator(".room").first().waitFor();
  await page.screenshot({
    path: join(import.meta.dirname, "../../docs/viewer.png"),
    clip: { x: 0, y: 0, width: 1200, height: 940 },
  });
} finally {
  await browser.close();
  world.remove();
}
