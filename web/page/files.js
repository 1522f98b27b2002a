// Files on their way in, by drop or from the samples, and on their way out.

import { fetchBlob } from "./assets.js";
import { find } from "./dom.js";
import { isPictureName } from "./folders.js";

/** @import { Photo } from "./choices.js" */

/** Larger files would crowd out the weights in wasm's 4 GiB. */
export const LARGEST_FILE = 256 * 2 ** 20;
const SAMPLE = "application/x-sample";

/** @param {Blob} file */
export function checkSize(file) {
	if (file.size > LARGEST_FILE)
		throw new Error("too large: the file is over this page's limit of 256 MiB");
	return file;
}

/**
 * @param {File} file
 * @returns {Photo}
 */
export const photoOf = (file) => ({
	name: file.name,
	read: async () => checkSize(file),
});

/** @param {ImageBitmap} frame It is closed. */
export function jpegOf(frame) {
	const canvas = new OffscreenCanvas(frame.width, frame.height);
	canvas.getContext("2d")?.drawImage(frame, 0, 0);
	frame.close();
	return canvas.convertToBlob({ type: "image/jpeg", quality: 0.92 });
}

/** @param {File} file */
export async function kindOf(file) {
	const magic = await file
		.slice(0, 7)
		.text()
		.catch(() => "");
	if (magic === "HDFBONE") return "backbone";
	if (magic.startsWith("PK\x03\x04")) return "lesson";
	return magic === "HDFHEAD" || file.name.endsWith(".head") ? "head" : "other";
}

/**
 * @param {string} address
 * @returns {Photo}
 */
const sampleAt = (address) => ({
	name: address.slice(address.lastIndexOf("/") + 1),
	read: () => fetchBlob(address),
});

/** @param {(photo: Photo) => void} choose */
export function wireSamples(choose) {
	for (const button of document.querySelectorAll("#samples button")) {
		const image = find("img", HTMLImageElement, button);
		button.addEventListener("click", () => choose(sampleAt(image.src)));
		image.addEventListener("dragstart", (event) =>
			event.dataTransfer?.setData(SAMPLE, image.src),
		);
	}
}

/**
 * It must be called while the event is being handled.
 * @param {DragEvent} event
 */
export function dropped({ dataTransfer }) {
	const sample = dataTransfer?.getData(SAMPLE);
	const items = [...(dataTransfer?.items ?? [])].filter(
		({ kind }) => kind === "file" && !sample,
	);
	const found = items.map((item) => ({
		entry: item.webkitGetAsEntry(),
		file: item.getAsFile(),
	}));
	if (!sample && found.length === 0)
		throw new Error(
			"that is a link or text and not a file; save the picture, or copy and paste it",
		);
	return {
		samples: sample ? [sampleAt(sample)] : [],
		files: found.flatMap(({ entry, file }) =>
			file && !entry?.isDirectory ? [file] : [],
		),
		folders: found.flatMap(({ entry }) => (entry?.isDirectory ? [entry] : [])),
	};
}

/**
 * At any depth.
 * @param {FileSystemEntry} entry
 * @returns {Promise<Photo[]>}
 */
export async function photosIn(entry) {
	if (entry.isFile) {
		/** @type {() => Promise<File>} */
		const file = () =>
			new Promise((...ends) =>
				/** @type {FileSystemFileEntry} */ (entry).file(...ends),
			);
		return isPictureName(entry.name)
			? [{ name: entry.name, read: () => file().then(checkSize) }]
			: [];
	}
	const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
	/** @type {Photo[]} */ const photos = [];
	for (;;) {
		/** @type {FileSystemEntry[]} */ const children = await new Promise(
			(...ends) => reader.readEntries(...ends),
		);
		if (children.length === 0) return photos;
		for (const child of children)
			if (!child.name.startsWith(".")) photos.push(...(await photosIn(child)));
	}
}

/**
 * @param {Uint8Array<ArrayBuffer>} bytes
 * @param {string} name
 */
export function download(bytes, name) {
	const href = URL.createObjectURL(
		new Blob([bytes], { type: "application/octet-stream" }),
	);
	Object.assign(document.createElement("a"), { href, download: name }).click();
	// Safari reads it only once the visitor has agreed.
	setTimeout(() => URL.revokeObjectURL(href), 600_000);
}
