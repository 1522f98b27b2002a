import assert from "node:assert/strict";
import { test } from "node:test";
import { cli, fakeCamera, fixture, gapToCli, ready, sample, says, scratch, serve, tag, visit } from "./support.js";

test("the camera follows the scene, and is released when stopped", async (t) => {
  const flags = fakeCamera(...Array(3).fill(sample("pagoda.jpg")), ...Array(3).fill(sample("mountains.jpg")));
  const page = await visit(t, (await serve(t)).url, { flags, permissions: ["camera"] });
  await ready(page);
  await page.selectOption("#heads", "places100-fast");
  await page.click("#camera");
  await says(page, "#headline", /temple/);
  await page.click("text=Evidence");
  await says(page, "#headline", /mountain|valley/);
  await page.locator("#canvas").waitFor();
  await page.click("text=Stop camera");
  assert.equal(await page.locator("#video").evaluate((video) => video.srcObject.active), false);
});

test("a denied camera gets a message", async (t) => {
  const flags = ["--use-fake-device-for-media-stream", "--deny-permission-prompts"];
  const page = await visit(t, (await serve(t)).url, { flags });
  await ready(page);
  await page.click("#camera");
  await says(page, "#message", "camera is blocked");
  assert.equal(await page.textContent("#camera"), "Start camera");
});

test("a head taught from files and frames gives the same answers on the command line", async (t) => {
  const flags = fakeCamera(sample("pagoda.jpg"));
  const page = await visit(t, (await serve(t)).url, { flags, permissions: ["camera"] });
  await ready(page);
  const scene = (at, part) => page.locator("#classes li").nth(at).locator(part);
  const markup = "<b>café</b> & 'co'";
  await page.click("#train");
  await says(page, "#teach-message", "two or more scenes");
  await scene(0, ".name").fill("temple");
  await scene(1, ".name").fill(markup);
  await scene(1, ".files").setInputFiles([
    fixture("golden/coffee.png"),
    fixture("golden/coffee.png"),
    fixture("photos/refuse/empty.jpg"),
  ]);
  await says(page, "#teach-message", "empty.jpg");
  assert.equal(await scene(1, ".count").textContent(), "1 picture");
  await scene(0, ".record").click();
  await page.click("#train");
  await says(page, "#teach-message", "needs at least 2 pictures");
  await scene(1, ".files").setInputFiles([fixture("photos/same/grey.png"), fixture("photos/small.png")]);
  await page.click("#train");
  await says(page, "#teach-status", "Learned 2 scenes");
  await page.locator("#tags li").nth(2).waitFor({ state: "detached" });
  await says(page, "#headline", /^temple$/);

  const [download] = await Promise.all([page.waitForEvent("download"), page.click("#save")]);
  const head = scratch(download.suggestedFilename());
  await download.saveAs(head);
  for (const photo of [fixture("pagoda.jpg"), sample("stream.jpg"), fixture("photos/same/colour-exif6.jpg")]) {
    assert.ok(gapToCli(await tag(page, photo), photo, "--head", head) <= 0.02, photo);
  }
  assert.equal(await page.textContent("#headline"), markup);
  assert.deepEqual(
    cli("watch", scratch("camera.y4m"), "--head", head).map(({ label }) => label),
    ["temple"],
  );
});
