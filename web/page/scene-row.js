// One scene's part of the page: its name, its examples, and what went wrong
// with them.

import {
	complain,
	describe,
	draw,
	find,
	newRow,
	onFiles,
	onFirstClick,
	pictures,
	say,
} from "./dom.js";
import { dropped, photoOf, photosIn } from "./files.js";

/**
 * @import { Photo } from "./choices.js"
 * @import { Example, Frame, Lesson, Scene } from "./lesson.js"
 * @typedef {{ add: (row: SceneRow, photos: Photo[]) => void, record: (row:
 * SceneRow) => void, remove: (row: SceneRow) => void }} Actions
 */

/**
 * The list of examples stops growing before it has this many, and scrolls
 * instead.
 */
const MOST_PLACEHOLDERS = 60;

export class SceneRow {
	element = newRow("#class-row");
	/** Files that are on their way to becoming examples. */
	waiting = 0;
	/** @type {Map<Example, HTMLElement>} */ #shown = new Map();
	/**
	 * What can be undone, the latest last.
	 * @type {{ name: string, undo: () => void }[]}
	 */
	#steps = [];
	/** Causes by file name. @type {Map<string, string>} */ #leftOut = new Map();
	scene;
	#lesson;

	/**
	 * @param {Scene} scene
	 * @param {Lesson} lesson
	 * @param {Actions} actions
	 */
	constructor(scene, lesson, actions) {
		this.scene = scene;
		this.#lesson = lesson;
		const name = find(".name", HTMLInputElement, this.element);
		name.addEventListener("input", () => lesson.rename(scene, name.value));
		onFiles(
			this.button(".add"),
			find(".files", HTMLInputElement, this.element),
			(files) => actions.add(this, files.map(photoOf)),
		);
		this.element.addEventListener("drop", (event) =>
			this.#attempt(async () => {
				event.preventDefault();
				const { samples, files, folders } = dropped(event);
				const photos = [
					...samples,
					...files.map(photoOf),
					...(await Promise.all(folders.map(photosIn))).flat(),
				];
				if (photos.length === 0)
					throw new Error("there are no pictures in that folder");
				actions.add(this, photos);
			}),
		);
		this.button(".record").addEventListener("click", () =>
			actions.record(this),
		);
		this.button(".undo").addEventListener("click", () =>
			this.#attempt(async () => this.#undo()),
		);
		this.button(".dismiss").addEventListener("click", () => {
			this.#leftOut.clear();
			this.update();
			this.button(".add").focus();
		});
		onFirstClick(this.button(".remove"), () => {
			const count = scene.examples.length + scene.frames.length + this.waiting;
			if (
				count > 0 &&
				!confirm(`Remove this scene and its ${pictures(count)}?`)
			)
				return;
			actions.remove(this);
		});
	}

	/** @param {string} selector */
	button(selector) {
		return find(selector, HTMLButtonElement, this.element);
	}

	/** @param {unknown} [error] */
	complain(error) {
		complain(".scene-message", error, this.element);
	}

	/**
	 * @param {string} name Of a picture that has been studied, or could not be.
	 * @param {unknown} [error]
	 */
	settle(name, error) {
		if (error) this.#leftOut.set(name, describe(error, name));
		else this.#leftOut.delete(name);
		this.update();
	}

	update() {
		const { examples, name } = this.scene;
		const field = find(".name", HTMLInputElement, this.element);
		if (field.value !== name) field.value = name;
		const coming = this.waiting + this.scene.frames.length;
		say(
			".count",
			pictures(examples.length) + (coming > 0 ? `, adding ${coming}…` : ""),
			this.element,
		);
		const step = this.#steps.at(-1);
		this.button(".undo").hidden = !step;
		if (step) say(".undo", `Undo ${step.name}`, this.element);
		find(".left-out", HTMLElement, this.element).hidden =
			this.#leftOut.size === 0;
		say(".causes", [...this.#leftOut.values()].join("\n"), this.element);

		const shown = new Map(
			examples.map((example) => [
				example,
				this.#shown.get(example) ?? this.#thumbnail(example),
			]),
		);
		for (const [example, thumbnail] of this.#shown)
			if (!shown.has(example)) thumbnail.remove();
		const list = find(".examples", HTMLElement, this.element);
		for (const [at, thumbnail] of [...shown.values()].entries())
			if (thumbnail.parentNode !== list)
				list.insertBefore(thumbnail, list.children[at] ?? null);
		this.#shown = shown;
		this.#keepPlacesFor(coming);
	}

	/**
	 * Makes room at once for pictures that are still being studied. If the list
	 * grew as each one arrived, the buttons below it would move under the
	 * pointer, and a click on Train could be lost.
	 * @param {number} coming
	 */
	#keepPlacesFor(coming) {
		const list = find(".examples", HTMLElement, this.element);
		const wanted = Math.min(coming, MOST_PLACEHOLDERS);
		const placeholders = [...list.querySelectorAll(".placeholder")];
		for (const spare of placeholders.slice(wanted)) spare.remove();
		for (let held = placeholders.length; held < wanted; held += 1) {
			list.append(newRow("#placeholder"));
		}
	}

	/** @param {Example} example */
	#thumbnail(example) {
		const item = newRow("#example");
		draw(example.thumbnail, find("canvas", HTMLCanvasElement, item));
		const button = find("button", HTMLButtonElement, item);
		button.ariaLabel = button.title = `Remove ${example.name}`;
		onFirstClick(button, () => {
			const undo = () => this.#lesson.add(this.scene, example);
			this.#steps.push({ name: "removing", undo });
			this.#lesson.remove(this.scene, example);
			this.button(".undo").focus();
		});
		return item;
	}

	/** @param {Frame[]} frames Those of one recording. */
	offerToUndo(frames) {
		const undo = () => {
			for (const frame of frames) this.#lesson.remove(this.scene, frame);
		};
		if (frames.length > 0) this.#steps.push({ name: "recording", undo });
		this.update();
	}

	#undo() {
		const step = this.#steps.pop();
		if (this.#steps.length === 0) this.button(".add").focus();
		this.update();
		step?.undo();
	}

	/** @param {() => Promise<void>} work */
	#attempt(work) {
		this.complain();
		work().catch((error) => this.complain(error));
	}
}
