// The page that `watch` serves for a running camera. SCREENSHOTS names a folder
// for pictures of it.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import {
	cli,
	host,
	inBackground,
	isInSight,
	listen,
	onlyChromium,
	PHONE,
	sample,
	says,
	scratch,
	visit,
} from "./support.js";

/**
 * Writes a photo as a frame, with this many pixels cut from two of its sides.
 */
function writeFrame(photo, margin, path) {
	mkdirSync(join(path, ".."), { recursive: true });
	const filter = `crop=iw-${margin}:ih-${margin}:0:0,scale=480:360`;
	execFileSync("ffmpeg", [
		"-v",
		"error",
		"-y",
		"-i",
		sample(photo),
		"-vf",
		filter,
		path,
	]);
}

function showToCamera(photo) {
	cpSync(sample(photo), scratch("camera/next.jpg"));
	renameSync(scratch("camera/next.jpg"), scratch("camera/now.jpg"));
}

async function startWatch(t, words) {
	const child = inBackground(t, [
		"watch",
		...words,
		"--port",
		"0",
		"--device",
		"cpu",
	]);
	for await (const line of createInterface({ input: child.stderr })) {
		const [url] = /http:\S+\/[0-9a-f]{32}\//.exec(line) ?? [];
		if (url) return { url, child };
	}
	throw new Error("watch ended, and printed no address");
}

const idle = (page) => page.locator('body[aria-busy="false"]').waitFor();

test("a wrong event becomes a corrected, running head in one click, and the timeline outlasts a restart", async (t) => {
	const frames = scratch("frames");
	for (const margin of [0, 20, 40, 60]) {
		writeFrame("pagoda.jpg", margin, `${frames}/temple/${margin}.jpg`);
		writeFrame("mountains.jpg", margin, `${frames}/hills/${margin}.jpg`);
	}
	cli(
		"train",
		frames,
		"-o",
		`${frames}/scenes.head`,
		"--region",
		"10%,10%,80%,80%",
	);
	showToCamera("pagoda.jpg");
	const words = [
		`${(await host(t, { "/": scratch("camera") })).url}/now.jpg`,
		"--collect",
		frames,
		"--hold",
		"1",
	];
	const { url, child } = await startWatch(t, words);
	const page = await visit(t, url);
	await says(page, "#states", /^temple/);
	await page.locator("#live-boxes .box").waitFor();

	// The head has never seen the stream, which its owner counts as part of the
	// temple.
	showToCamera("stream.jpg");
	await says(page, "#states", /^(hills|unknown)/);
	await page.locator("#changes figure").nth(1).waitFor();
	await idle(page);
	const newest = page.locator("#changes figure").first();
	await newest.getByRole("button", { name: "No, it was temple" }).click();
	await says(page, "#before", "The head before");
	await says(page, "#states", /^temple/);
	assert.equal(readdirSync(`${frames}/temple`).length, 5);

	await page.locator("#states").getByRole("button", { name: "Why?" }).click();
	await says(page, "#why-answer", "says temple");
	assert.match(
		await page.locator("#why-alike img").first().getAttribute("alt"),
		/^temple\/20\d\d-/,
	);
	await page.waitForFunction(
		() => document.querySelector("#why-heat").naturalWidth > 0,
	);
	if (process.env.SCREENSHOTS)
		await page.screenshot({ path: join(process.env.SCREENSHOTS, "why.png") });
	await page.getByRole("button", { name: "Close" }).click();

	await page.click("#back");
	await says(page, "#states", /^(hills|unknown)/);
	await page.reload();
	await says(page, "#status", "labelled");

	child.kill();
	await new Promise((resolve) => child.on("exit", resolve));
	await page.goto((await startWatch(t, words)).url);
	await page.locator("#changes figure").nth(4).waitFor();
});

function writeLooseFrames(folder) {
	for (const margin of [0, 20, 40, 60, 80, 100]) {
		writeFrame("pagoda.jpg", margin, `${folder}/a${margin}.jpg`);
		writeFrame("stream.jpg", margin, `${folder}/b${margin}.jpg`);
	}
	return folder;
}

async function drag(page, from, to) {
	await page.locator("#picker").scrollIntoViewIfNeeded();
	const { x, y, width, height } = await page.locator("#picker").boundingBox();
	await page.mouse.move(x + from * width, y + 0.1 * height);
	await page.mouse.down();
	await page.mouse.move(x + to * width, y + 0.9 * height);
	await page.mouse.up();
}

test("regions are drawn and named, and nothing that is being typed or chosen is lost", async (t) => {
	const folder = writeLooseFrames(scratch("bays"));
	const page = await visit(t, (await listen(t, "label", folder)).url);
	await says(page, "#status", "12 to go");
	await idle(page);
	await page.click("#several");
	await drag(page, 0.05, 0.45);
	await page.locator("#regions li").first().waitFor();
	await idle(page);
	await drag(page, 0.55, 0.95);
	await says(page, "#status", "24 to go");
	await idle(page);
	// Firefox reports a change only for what is really typed.
	const regionName = page.locator("#regions input").last();
	await regionName.click();
	await regionName.selectText();
	await page.keyboard.type("east");
	await page.keyboard.press("Enter");
	const frame = page.locator('[data-name="a0.jpg#east"]');
	await frame.waitFor();
	await idle(page);

	const field = page.locator("section", { has: frame }).locator("input");
	await field.fill("half typ");
	await page.click("#refresh");
	await idle(page);
	assert.equal(await field.inputValue(), "half typ");
	await field.fill("temple");
	await page.keyboard.press("Enter");
	await page.locator("#scenes").locator(frame).waitFor();
	await idle(page);

	await frame.click();
	assert.ok(await isInSight(page.locator("#chosen")));
	await page
		.locator("#chosen")
		.getByRole("button", { name: "No label" })
		.click();
	await page.locator("#groups").locator(frame).waitFor();
});

test(
	"on a phone, a finger that scrolls over the picture draws no region",
	onlyChromium("touch input"),
	async (t) => {
		const folder = writeLooseFrames(scratch("phone"));
		const page = await visit(t, (await listen(t, "label", folder)).url, {
			...PHONE,
			hasTouch: true,
		});
		await says(page, "#status", "12 to go");
		await idle(page);
		const session = await page.context().newCDPSession(page);
		const swipe = async () => {
			await page.locator("#picker").scrollIntoViewIfNeeded();
			const { x, y, height } = await page.locator("#picker").boundingBox();
			const touch = (type, step) => {
				const touchPoints =
					type === "touchEnd"
						? []
						: [{ x: x + 50 + 10 * step, y: y + height - 20 - 25 * step }];
				return session.send("Input.dispatchTouchEvent", { type, touchPoints });
			};
			await touch("touchStart", 0);
			for (const step of [1, 2, 3, 4]) await touch("touchMove", step);
			await touch("touchEnd");
		};
		await swipe();
		await page.waitForFunction(() => scrollY > 0);
		assert.equal(await page.locator("#undo").isEnabled(), false);
		await page.click("#draw");
		await swipe();
		await page.locator("#all").waitFor();
	},
);
