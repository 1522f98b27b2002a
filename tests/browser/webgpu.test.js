import assert from "node:assert/strict";
import { test } from "node:test";
import {
	gapToCli,
	onlyChromium,
	ready,
	SOFTWARE_GPU,
	sample,
	says,
	serve,
	tag,
	trainHead,
	visit,
} from "./support.js";

const head = trainHead("small.head", 32, "--preset", "fast");

test(
	"WebGPU agrees with the command line, and the CPU takes over when the device is lost",
	onlyChromium("software adapter"),
	async (t) => {
		const server = await serve(t, "--head", head);
		const page = await visit(t, `${server.url}?engine=gpu`, {
			flags: SOFTWARE_GPU,
		});
		await ready(page);
		for (const photo of [sample("pagoda.jpg"), sample("stream.jpg")]) {
			assert.ok(
				gapToCli(await tag(page, photo), photo, "--head", head) <= 0.02,
			);
		}
		assert.equal(await page.textContent("#engine-name"), "WebGPU");

		await page.locator("body[data-kept]").waitFor();
		server.stop();
		await page.workers()[0].evaluate(() => {
			const create = GPUDevice.prototype.createCommandEncoder;
			GPUDevice.prototype.createCommandEncoder = function (...options) {
				this.destroy();
				return create.apply(this, options);
			};
		});
		const photo = sample("mountains.jpg");
		assert.ok(gapToCli(await tag(page, photo), photo, "--head", head) <= 0.02);
		assert.match(await page.textContent("#engine-name"), /^CPU/);
		await says(page, "#engine-message", "lost");
	},
);

test("left to itself, the page passes over a software adapter", async (t) => {
	const page = await visit(t, (await serve(t, "--head", head)).url, {
		flags: SOFTWARE_GPU,
	});
	await ready(page);
	assert.match(await page.textContent("#engine-name"), /^CPU/);
});
