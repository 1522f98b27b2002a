// A worker that runs some of a picture's views for the main one. It gets one
// message at a time, and answers a failure in words.

/**
 * @import * as Hdf from "./engine/cpu/hdf.js"
 * @typedef {{ script: string, wasm: Uint8Array<ArrayBuffer>, backbones: Blob[]
 * }} Setup
 */

/** @type {Hdf.Tagger} */ let tagger;

/** @param {Setup} setup */
async function start({ script, wasm, backbones }) {
	/** @type {typeof Hdf} */ const hdf = await import(script);
	await hdf.default({ module_or_path: wasm });
	tagger?.free();
	tagger = hdf.Tagger.cpu();
	for (const file of backbones)
		await tagger.addBackbone(new Uint8Array(await file.arrayBuffer()));
	await tagger.start();
}

addEventListener(
	"message",
	(/** @type {MessageEvent<MessagePort>} */ { data: port }) => {
		port.onmessage = async (
			/** @type {MessageEvent<Setup | Uint8Array>} */ { data },
		) => {
			port.postMessage(
				await (data instanceof Uint8Array ? tagger.help(data) : start(data)),
			);
		};
		addEventListener("error", (event) =>
			port.postMessage(String(event.message)),
		);
		addEventListener("unhandledrejection", (event) =>
			port.postMessage(String(event.reason)),
		);
	},
);

export {};
