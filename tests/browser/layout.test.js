// What the visitor needs is in sight, and messages name the right cause.
// SCREENSHOTS names a folder for pictures of it.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import {
	blockedCamera,
	counts,
	fakeCamera,
	fixture,
	idle,
	isInSight,
	LESSON,
	onlyChromium,
	PHONE,
	publish,
	ready,
	sample,
	says,
	scene,
	settled,
	visit,
} from "./support.js";

for (const [device, options] of Object.entries({
	phone: PHONE,
	desktop: { viewport: { width: 1280, height: 720 } },
})) {
	test(`on a ${device}, the preview is in sight while recording, and the answer after training`, async (t) => {
		const page = await visit(t, (await publish(t)).url, {
			...options,
			...fakeCamera(sample("pagoda.jpg")),
		});
		const photograph = async (moment) => {
			for (const colorScheme of process.env.SCREENSHOTS
				? ["dark", "light"]
				: []) {
				await page.emulateMedia({ colorScheme });
				await page.screenshot({
					path: join(
						process.env.SCREENSHOTS,
						`${device}-${moment}-${colorScheme}.png`,
					),
				});
			}
		};
		await page.locator("body[data-kept]").waitFor();
		await photograph("start");
		await page.selectOption("#heads", "places100-fast");
		const room = (menu) => {
			const { width } = menu.getBoundingClientRect();
			return (
				width -
				menu.parentNode.appendChild(
					Object.assign(menu.cloneNode(true), {
						id: "probe",
						style: "width: max-content",
					}),
				).offsetWidth
			);
		};
		assert.ok((await page.locator("#heads").evaluate(room)) >= 0);
		await page.locator("#probe").evaluate((probe) => probe.remove());

		await scene(page, 0, ".name").fill("outside");
		await scene(page, 0, ".files").setInputFiles([
			...LESSON.outside,
			fixture("photos/refuse/empty.jpg"),
		]);
		await counts(page, 0, "2 pictures");
		await scene(page, 1, ".name").fill("here");
		const record = scene(page, 1, ".record");
		const place = () =>
			record.evaluate((button) =>
				Math.round(button.getBoundingClientRect().top + scrollY),
			);
		const before = await place();
		await record.click();
		await settled(page);
		assert.deepEqual(
			[
				await isInSight(page.locator("#video")),
				await isInSight(record),
				await place(),
			],
			[true, true, before],
		);
		await photograph("recording");
		await idle(page);
		await page.click("#train");
		await says(page, "#teach-status", "in cross-validation");
		await settled(page);
		assert.ok(
			(await isInSight(page.locator("#headline"))) &&
				(await isInSight(page.locator("#teach-status"))),
		);
		await photograph("trained");
		assert.equal(
			await page.evaluate(
				() => document.documentElement.scrollWidth <= innerWidth,
			),
			true,
		);
	});
}

test("in a short window, the picture and its answer are in sight together", async (t) => {
	const page = await visit(t, (await publish(t)).url);
	for (const [width, height] of [
		[932, 380],
		[844, 340],
	]) {
		await page.setViewportSize({ width, height });
		await page.click("#samples button");
		await settled(page);
		await page.evaluate(() =>
			scrollTo(0, document.querySelector("main").offsetTop),
		);
		if (process.env.SCREENSHOTS)
			await page.screenshot({
				path: join(process.env.SCREENSHOTS, `${width}.png`),
			});
		for (const part of ["#stage", "#choose", "#tags li"])
			assert.ok(
				await isInSight(page.locator(part).first()),
				`${width}: ${part}`,
			);
	}
});

test("on a phone, each message is in sight beside its cause, and goes when that is mended", async (t) => {
	const page = await visit(t, (await publish(t)).url, {
		...PHONE,
		...blockedCamera,
	});
	await ready(page);
	await scene(page, 1, ".record").click();
	await says(page, ".scene-message", "camera is blocked");
	assert.ok(await isInSight(scene(page, 1, ".scene-message")));
	await page.click("#train");
	await says(page, "#teach-message", "two or more scenes");
	assert.ok(await isInSight(page.locator("#teach-message")));
	await scene(page, 0, ".name").fill("a");
	await page.setInputFiles("#head-files", fixture("format-2/gist.head"));
	await says(page, "#head-message", "weight-free");
	assert.ok(await isInSight(page.locator("#head-message")));
	await page.selectOption("#heads", "scene15");
	assert.deepEqual(
		await page.locator("#head-message, #teach-message").allTextContents(),
		["", ""],
	);
});

test(
	"a sample can be dragged, and a folder dropped on a scene",
	onlyChromium("way to be given a drag"),
	async (t) => {
		const page = await visit(t, (await publish(t)).url, {
			viewport: { width: 1280, height: 1400 },
		});
		await page.dragAndDrop("#samples img", "#stage");
		await says(page, "#headline", "temple");
		await page.dragAndDrop("#samples img", ".count");
		await counts(page, 0, "1 picture");

		const session = await page.context().newCDPSession(page);
		const dropFolder = async (target) => {
			const { x, y } = await target.boundingBox();
			const data = { items: [], files: [sample("")], dragOperationsMask: 1 };
			for (const type of ["dragEnter", "dragOver", "drop"])
				await session.send("Input.dispatchDragEvent", {
					type,
					x: x + 9,
					y: y + 9,
					data,
				});
		};
		await dropFolder(page.locator("#stage"));
		await says(page, "#message", "That is a folder");
		await dropFolder(scene(page, 0, ".count"));
		await counts(page, 0, "3 pictures");
	},
);
