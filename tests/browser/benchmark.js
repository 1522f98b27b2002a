// Times one 224x224 trunk pass in hdf-web and in onnxruntime-web, taking turns
// in one browser on one thread, and then a whole photo in the page. Under
// `taskset -c 0`, that has no helper. `python tests/benchmarks/peers.py` writes
// the peer's models.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import {
	cli,
	host,
	publish,
	root,
	sample,
	scratch,
	tag,
	trainHead,
	visit,
} from "./support.js";

const cleanups = [];
const run = { after: (cleanup) => cleanups.push(cleanup) };
cli(
	"export",
	"--head",
	trainHead("pass.head", 224, "--streams", "object", "--preset", "fast"),
	"-o",
	scratch("bundle"),
);
writeFileSync(scratch("index.html"), "");
const { url } = await host(run, {
	"/hdf/": join(root, "web/dist/engine/cpu"),
	"/ort/": join(import.meta.dirname, "node_modules/onnxruntime-web/dist"),
	"/peers/": join(root, "target/peers"),
	"/": scratch(""),
});
const page = await visit(run, url);
const medians = await page.evaluate(async () => {
	const bytes = async (path) =>
		new Uint8Array(await (await fetch(path)).arrayBuffer());
	const hdf = await import("/hdf/hdf.js");
	await hdf.default({ module_or_path: await bytes("/hdf/hdf_bg.wasm") });
	const tagger = hdf.Tagger.cpu();
	const head = hdf.Head.fromBytes(await bytes("/pass.head"));
	await tagger.addBackbone(await bytes("/bundle/object.backbone"));
	const noise = Uint8ClampedArray.from(
		{ length: 224 * 224 * 4 },
		() => 256 * Math.random(),
	);
	const picture = hdf.Picture.fromImageData(new ImageData(noise, 224));
	const passes = { "hdf-web": () => tagger.features(head, picture) };

	const ort = await import("/ort/ort.wasm.min.mjs");
	ort.env.wasm.numThreads = 1;
	ort.env.wasm.wasmBinary = await bytes("/ort/ort-wasm-simd-threaded.wasm");
	const pixels = new ort.Tensor(
		Float32Array.from(
			noise.subarray(0, 3 * 224 * 224),
			(value) => value / 64 - 2,
		),
		[1, 3, 224, 224],
	);
	for (const type of ["int8", "f32"]) {
		const session = await ort.InferenceSession.create(`/peers/${type}.onnx`);
		passes[`onnxruntime-web ${ort.env.versions.web}, ${type}`] = () =>
			session.run({ pixels });
	}

	const WARM_UPS = 2;
	const ROUNDS = 9;
	const times = Object.fromEntries(
		Object.keys(passes).map((name) => [name, []]),
	);
	for (let round = 0; round < WARM_UPS + ROUNDS; round += 1) {
		for (const [name, pass] of Object.entries(passes)) {
			const start = performance.now();
			await pass();
			if (round >= WARM_UPS) times[name].push(performance.now() - start);
		}
	}
	return Object.entries(times).map(([name, all]) => [
		name,
		all.sort((a, b) => a - b)[ROUNDS >> 1],
	]);
});
console.log(`Chromium ${page.context().browser().version()}`);
for (const [name, ms] of medians)
	console.log(`${name.padEnd(32)}${ms.toFixed(0).padStart(6)} ms`);
await page.close();

const demo = await visit(run, (await publish(run)).url);
const times = [];
for (let round = 0; round < 15; round += 1) {
	await tag(demo, sample("pagoda.jpg"));
	times.push(Number(/\d+/.exec(await demo.textContent("#timing"))));
}
const median = times.slice(6).sort((a, b) => a - b)[4];
console.log(
	`The page: ${median} ms a photo, with its heat map, on ${demo.workers().length} workers`,
);
for (const cleanup of cleanups) await cleanup();
