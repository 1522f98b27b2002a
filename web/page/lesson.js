// The visitor's scenes and their examples, kept in the store as they change.

import { newId, store } from "./store.js";

/**
 * @import { Studied } from "./worker.js"
 * @typedef {Studied & { id: string, scene: string, name: string }} Example
 * @typedef {{ id: string, scene: string, name: string, file: Blob }} Frame
 * Recorded, and waiting to become an example.
 * @typedef {{ id: string, name: string, examples: Example[], frames: Frame[] }}
 * Scene
 */

const FEWEST_SCENES = 2;

/** @param {Scene} scene */
export const nameOf = (scene) => scene.name.trim().normalize("NFC");

/** @param {Scene} scene */
const isUsed = (scene) =>
	nameOf(scene) !== "" || scene.examples.length + scene.frames.length > 0;

/** @type {(id: string) => Scene} */
const emptyScene = (id) => ({ id, name: "", examples: [], frames: [] });

/**
 * Takes a picture out of a scene, and with a record puts that in its place.
 * @param {Scene} scene
 * @param {string} id
 * @param {Example | Frame} [record]
 */
function place(scene, id, record) {
	scene.examples = scene.examples.filter((example) => example.id !== id);
	scene.frames = scene.frames.filter((frame) => frame.id !== id);
	if (record && "features" in record)
		scene.examples = [...scene.examples, record].sort((a, b) =>
			a.id < b.id ? -1 : 1,
		);
	else if (record) scene.frames.push(record);
}

/** Fires `change`. */
export class Lesson extends EventTarget {
	/** @type {Scene[]} */ scenes = [];

	constructor() {
		super();
		store.onChangeElsewhere("scenes", (id, record) => {
			if (record) this.#sceneWithId(id).name = record.name;
			else this.scenes = this.scenes.filter((scene) => scene.id !== id);
			this.#changed();
		});
		store.onChangeElsewhere("examples", (id, record) => {
			for (const scene of this.scenes) place(scene, id);
			if (record) place(this.#sceneWithId(record.scene), id, record);
			this.#changed();
		});
	}

	/** Those with a name or an example. */
	get used() {
		return this.scenes.filter(isUsed);
	}

	/** The same for as long as training would give the same head. */
	get signature() {
		return JSON.stringify(
			this.used.map((scene) => [
				nameOf(scene),
				[...scene.examples, ...scene.frames].map(({ id }) => id),
			]),
		);
	}

	async restore() {
		const [kept, examples] = await Promise.all([
			store.all("scenes"),
			store.all("examples"),
		]);
		this.scenes = [];
		for (const { id, name } of kept) this.#sceneWithId(id).name = name;
		for (const record of examples) {
			const scene = this.#sceneWithId(record.scene);
			if ("features" in record) scene.examples.push(record);
			else scene.frames.push(record);
		}
		this.scenes = this.scenes.filter(isUsed);
		while (this.scenes.length < FEWEST_SCENES) this.addScene();
		this.#changed();
	}

	/**
	 * It is added if it is new.
	 * @param {string} id
	 */
	#sceneWithId(id) {
		const scene =
			this.scenes.find((scene) => scene.id === id) ?? emptyScene(id);
		if (!this.scenes.includes(scene)) this.scenes.push(scene);
		return scene;
	}

	addScene() {
		const scene = this.#sceneWithId(newId());
		this.#changed();
		return scene;
	}

	/**
	 * The one that has this name in any case, or else an unused or new one that
	 * takes it.
	 * @param {string} name
	 * @param {(scene: Scene) => boolean} isFree
	 */
	sceneNamed(name, isFree) {
		const found = this.scenes.find(
			(scene) => nameOf(scene).toLowerCase() === name.toLowerCase(),
		);
		if (found) return found;
		const unused = this.scenes.find((scene) => !isUsed(scene) && isFree(scene));
		const scene = unused ?? this.addScene();
		this.rename(scene, name);
		return scene;
	}

	/**
	 * @param {Scene} scene
	 * @param {string} name
	 */
	rename(scene, name) {
		scene.name = name;
		store.put("scenes", { id: scene.id, name });
		this.#changed();
	}

	/** @param {Scene} scene */
	removeScene(scene) {
		this.scenes = this.scenes.filter((other) => other !== scene);
		for (const { id } of [...scene.examples, ...scene.frames])
			store.remove("examples", id);
		store.remove("scenes", scene.id);
		this.#changed();
	}

	/** @param {Scene} scene One that was removed. */
	bringBack(scene) {
		this.scenes.push(scene);
		for (const record of [...scene.examples, ...scene.frames])
			store.put("examples", record);
		this.rename(scene, scene.name);
	}

	/**
	 * A frame cannot be taken again, so it is stored before the engine is asked
	 * about it.
	 * @param {Scene} scene
	 * @param {Frame} frame
	 */
	keepFrame(scene, frame) {
		if (!this.scenes.includes(scene)) return;
		place(scene, frame.id, frame);
		store.put("examples", frame);
		this.#changed();
	}

	/**
	 * @param {Scene} scene
	 * @param {Example} example It takes the place of any frame with its id.
	 */
	add(scene, example) {
		// A twin would flatter the cross-validation, or teach one picture two
		// names.
		const isTwin = (/** @type {Example} */ other) =>
			other.features.every((value, at) => value === example.features[at]);
		const holder = this.scenes.find(({ examples }) => examples.some(isTwin));
		if (!this.scenes.includes(scene)) return;
		if (holder) {
			if (scene.frames.some(({ id }) => id === example.id))
				this.remove(scene, example);
			if (holder === scene) return;
			throw new Error("another scene already has this picture");
		}
		place(scene, example.id, example);
		store.put("examples", example);
		this.#changed();
	}

	/**
	 * @param {Scene} scene
	 * @param {Example | Frame} picture
	 */
	remove(scene, picture) {
		place(scene, picture.id);
		store.remove("examples", picture.id);
		this.#changed();
	}

	/**
	 * @param {Example} example
	 * @param {Studied} studied By another release of the page.
	 */
	revise(example, studied) {
		Object.assign(example, studied);
		if (this.scenes.some(({ examples }) => examples.includes(example)))
			store.put("examples", example);
	}

	/** Those in use, once each has a name of its own. */
	named() {
		// Many disks would make one folder of two names that differ only in case.
		const names = this.used.map((scene) => nameOf(scene).toLowerCase());
		if (names.includes("")) throw new Error("give each scene a name");
		if (new Set(names).size < names.length)
			throw new Error("two scenes have the same name");
		return this.used;
	}

	#changed() {
		this.dispatchEvent(new Event("change"));
	}
}
