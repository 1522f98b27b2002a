import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { cli, fixture, host, ready, SOFTWARE_GPU, sample, says, scratch, tag, visit } from "./support.js";

cli("serve", "--export", scratch("site"));
const { builds, backbones } = JSON.parse(readFileSync(scratch("site/site.json")));
const publish = (t) => host(t, { "/some/where/": scratch("site") });

for (const engine of ["cpu", "gpu"]) {
  test(`a first visit on the ${engine} takes under 25 MB from a plain host, and no other engine`, async (t) => {
    const { url, sent } = await publish(t);
    const page = await visit(t, `${url}/some/where/?engine=${engine}`, { flags: SOFTWARE_GPU });
    await ready(page);
    await page.locator("body[data-kept]").waitFor();
    const megabytes = sent.reduce((sum, { bytes }) => sum + bytes, 0) / 1e6;
    t.diagnostic(`${megabytes.toFixed(1)} MB`);
    assert.ok(megabytes < 25);
    const packed = sent.map(({ path }) => path).filter((path) => path.includes("/packed/"));
    assert.equal(new Set(packed).size, packed.length);
    for (const [name, { script, wasm }] of Object.entries(builds)) {
      for (const file of [script, wasm.path])
        assert.equal(
          sent.some(({ path }) => path.endsWith(file)),
          name === engine,
          file,
        );
    }
  });
}

test("a second visit works with the host gone", async (t) => {
  const { url, stop } = await publish(t);
  const first = await visit(t, `${url}/some/where/`);
  await ready(first);
  await first.locator("body[data-kept]").waitFor();
  stop();
  const page = await first.context().newPage();
  await first.close();
  await page.goto(`${url}/some/where/`);
  await ready(page);
  await page.selectOption("#heads", "places100-fast");
  await page.click("#samples button");
  await says(page, "#headline", "temple");
  assert.equal(await page.textContent("#message"), "");
});

test("a failed download is reported, and tried again", async (t) => {
  const folders = { [`/${backbones[1].pieces.at(-1).path}`]: scratch("site/icon.svg"), "/": scratch("site") };
  const page = await visit(t, (await host(t, folders)).url);
  await says(page, "#message", "download failed");
  delete folders[`/${backbones[1].pieces.at(-1).path}`];
  assert.equal((await tag(page, sample("pagoda.jpg")))[0].label, "East Asian temple");
});

test("the worker that handles the pictures can reach no other host", async (t) => {
  const [{ url }, other] = [await publish(t), await publish(t)];
  const page = await visit(t, `${url}/some/where/`);
  await ready(page);
  const [worker] = page.workers();
  const reaches = (host) =>
    worker.evaluate(
      (address) =>
        fetch(address, { mode: "no-cors" }).then(
          () => true,
          () => false,
        ),
      `${host}/some/where/icon.svg`,
    );
  assert.deepEqual([await reaches(url), await reaches(other.url), other.sent], [true, false, []]);
});

test("a picture that is no place is not named as one", async (t) => {
  const page = await visit(t, `${(await publish(t)).url}/some/where/`);
  await tag(page, fixture("photos/page.png"));
  await says(page, "#headline", "Not a place that it knows");
  await says(page, "#doubt", "unlike anything");
  await tag(page, sample("pagoda.jpg"));
  assert.equal(await page.textContent("#doubt"), "");
});
