// Keeps the answer in step with the choices: that head, on that photo or the
// camera.

import { complain, describe, find, say } from "./dom.js";
import { chosenView, showPicture, showTags } from "./results.js";

/**
 * @import { Camera } from "./camera.js"
 * @import { Choices, Chosen, Photo } from "./choices.js"
 * @import { Client } from "./client.js"
 * @import { Heads } from "./heads.js"
 * @import { Look } from "./worker.js"
 */

export class Viewer {
	/** @type {Chosen["source"]} */ #source;
	/** @type {Partial<Look>} */ #look = {};
	#cameraRuns = 0;
	#parts;

	/**
	 * @param {{ client: Client, camera: Camera, heads: Heads, choices: Choices }}
	 * parts
	 */
	constructor(parts) {
		this.#parts = parts;
		find("#views", HTMLElement).addEventListener("change", () =>
			this.#show(this.#look),
		);
		find("#retry", HTMLElement).addEventListener("click", () =>
			parts.choices.renew(),
		);
		addEventListener(
			"online",
			() => find("#retry", HTMLElement).hidden || parts.choices.renew(),
		);
		parts.choices.addEventListener("change", () =>
			this.#follow(parts.choices.now, parts.choices.signal),
		);
	}

	/**
	 * @param {Chosen} chosen
	 * @param {AbortSignal} outdated
	 */
	async #follow({ source }, outdated) {
		const photo = source === "camera" ? undefined : source;
		const retry = find("#retry", HTMLElement);
		const kept = source === this.#source ? { photo: this.#look.photo } : {};
		this.#source = source;
		this.#show(kept);
		say("#source", photo?.name ?? (source ? "Live camera" : "No picture"));
		find("#answer", HTMLElement).ariaBusy = String(source !== undefined);
		complain("#message");
		retry.hidden = true;
		/** @type {string | undefined} */ let subject;
		let hasHead = false;
		try {
			const { classes, note } = await this.#parts.client.use(
				await this.#parts.heads.files(),
				outdated,
			);
			outdated.throwIfAborted();
			say("#head-note", `It knows ${classes} scenes. ${note}`);
			hasHead = true;
			subject = photo?.name;
			if (source)
				await (photo
					? this.#lookAtPhoto(photo, outdated)
					: this.#watch(outdated));
		} catch (error) {
			if (outdated.aborted) return;
			find("#answer", HTMLElement).ariaBusy = "false";
			this.#show({});
			// The note would still be about the head before.
			if (!hasHead) say("#head-note", "");
			retry.hidden = subject !== undefined;
			complain("#message", describe(error, subject));
		}
	}

	/**
	 * @param {Photo} photo
	 * @param {AbortSignal} outdated
	 */
	async #lookAtPhoto(photo, outdated) {
		const look = await this.#parts.client.call(
			"look",
			await photo.read(),
			outdated,
		);
		this.#answer(look, outdated);
	}

	/** @param {AbortSignal} outdated */
	async #watch(outdated) {
		this.#cameraRuns += 1;
		const run = this.#cameraRuns;
		const nextFrame = await this.#parts.camera.start();
		for (let frame = await nextFrame(); frame; frame = await nextFrame()) {
			const view = chosenView();
			const wanted = {
				frame,
				run,
				heat: view === "evidence",
				slices: view === "slices",
			};
			try {
				this.#answer(
					await this.#parts.client.call("observe", wanted, outdated),
					outdated,
				);
			} finally {
				frame.close();
			}
			// Recorded frames and added pictures go ahead of the preview.
			await this.#parts.client.whenIdle();
		}
	}

	/**
	 * @param {Look} look
	 * @param {AbortSignal} outdated
	 */
	#answer(look, outdated) {
		outdated.throwIfAborted();
		find("#answer", HTMLElement).ariaBusy = "false";
		this.#show(look);
	}

	/** @param {Partial<Look>} look */
	#show(look) {
		this.#look = look;
		say("#timing", look.ms ? `, ${Math.round(look.ms)} ms a picture` : "");
		showTags({ tags: [], familiar: true, doubt: "", ...look });
		showPicture(look, this.#source === "camera");
	}
}
