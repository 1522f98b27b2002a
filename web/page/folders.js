// A lesson as folders of pictures, which is how `edge-cli train` takes one.

import { nameOf } from "./lesson.js";

/** @import { Scene } from "./lesson.js" */

export const LESSON_NAME = "my-scenes";
const PICTURE_ENDING =
	/\.(jpe?g|jpe|jfif|png|webp|tiff?|bmp|gif|hei[cf]|hif|avif|jxl)$/i;
const RAW_ENDING = /\.(arw|cr[23w]|dng|nef|nrw|orf|pef|raf|rw2|srw)$/i;
const SPLIT =
	/(^|\P{L})(train|training|val|valid|validation|dev|test|testing)($|\P{L})/iu;
/** What some file system forbids, or would hide a file for. */
const SPECIAL = /^\.|\.$|[\p{Cc}/\\:*?"<>|]|%(?=[0-9A-F]{2})/gu;

/** @param {string} name */
const escaped = (name) =>
	name.replace(
		SPECIAL,
		(letter) =>
			`%${letter.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}`,
	);

/** @param {string} name */
const unescaped = (name) =>
	name.replace(/%([0-9A-F]{2})/g, (_, code) =>
		String.fromCharCode(Number.parseInt(code, 16)),
	);

/**
 * `wanted`, or else the first of `numbered(2)`, `numbered(3)` and so on that is
 * free.
 * @param {string} wanted
 * @param {(number: number) => string} numbered
 * @param {(name: string) => boolean} isTaken
 */
export function firstFree(wanted, numbered, isTaken) {
	let name = wanted;
	for (let number = 2; isTaken(name); number += 1) name = numbered(number);
	return name;
}

/** @param {Scene[]} scenes */
export function toFolders(scenes) {
	const taken = new Set();
	const ofScene = (/** @type {Scene} */ scene) =>
		scene.examples.map(({ name, file }) => {
			const stem = `${LESSON_NAME}/${escaped(nameOf(scene))}/${escaped(name.replace(PICTURE_ENDING, ""))}`;
			const ending =
				(file.type === "image/jpeg"
					? undefined
					: PICTURE_ENDING.exec(name)?.[0]) ?? ".jpg";
			const isTaken = (/** @type {string} */ path) =>
				taken.has(path.toLowerCase());
			const path = firstFree(
				stem + ending,
				(number) => `${stem}-${number}${ending}`,
				isTaken,
			);
			taken.add(path.toLowerCase());
			return { path, file };
		});
	return scenes.flatMap(ofScene);
}

/**
 * As for `edge-cli train`, the scenes are the first folders that differ, and
 * all that lies within one is its pictures.
 * @param {string[]} paths
 */
export function fromFolders(paths) {
	const pictures = paths.flatMap((path, index) => {
		const parts = path.normalize("NFC").split(/[/\\]/);
		const isHidden = parts.some(
			(part) => /^\.[^.]/.test(part) || part === "__MACOSX",
		);
		const folders = parts
			.slice(0, -1)
			.filter((part) => part !== "" && part !== ".");
		const name = unescaped(parts.at(-1) ?? "");
		return !isHidden && isPictureName(name) ? [{ index, folders, name }] : [];
	});
	const depth = depthOfScenes(pictures.map(({ folders }) => folders));
	return pictures.flatMap(({ index, folders, name }) => {
		const scene = unescaped(folders[depth] ?? "").trim();
		return scene ? [{ index, scene, name }] : [];
	});
}

/**
 * How many folders lie above the scenes: any that wrap them all, and one for
 * splits such as `train` and `test`.
 * @param {string[][]} paths The folders of each picture.
 */
function depthOfScenes(paths) {
	for (let depth = 0; ; depth += 1) {
		const names = [
			...new Set(paths.flatMap((folders) => folders[depth] ?? [])),
		];
		const holdsFolders = (/** @type {string} */ name) =>
			paths.some(
				(folders) => folders[depth] === name && folders.length > depth + 1,
			);
		const isWrapping =
			names.length === 1 ||
			(names.length > 1 && names.every((name) => SPLIT.test(name)));
		if (!isWrapping || !names.every(holdsFolders)) return depth;
	}
}

/** @param {string} name */
export const isPictureName = (name) =>
	(PICTURE_ENDING.test(name) || RAW_ENDING.test(name)) &&
	!name.startsWith("._");
