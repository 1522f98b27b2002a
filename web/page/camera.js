// The camera runs for just as long as it is the chosen source.

import { find } from "./dom.js";

/**
 * @import { Choices } from "./choices.js"
 * @typedef {() => Promise<ImageBitmap | undefined>} NextFrame It gives nothing
 * once that run of the camera is over.
 */

/** @type {Record<string, string>} */
const REFUSALS = {
	NotAllowedError:
		"the camera is blocked; allow it in this site's settings, or choose a photo",
	NotFoundError: "no camera was found",
	NotReadableError:
		"the camera could not start; another program may be using it",
};
/** A camera's first frames may be announced before they can be read. */
const MOST_UNREADABLE = 30;

/** Fires `lost` if it is unplugged. */
export class Camera extends EventTarget {
	#video = find("#video", HTMLVideoElement);
	/** @type {{ ending: AbortController, opened: Promise<NextFrame> } | undefined} */ #run;
	#choices;

	/** @param {Choices} choices */
	constructor(choices) {
		super();
		this.#choices = choices;
		choices.addEventListener("change", () => {
			if (choices.now.source === "camera") return;
			this.#run?.ending.abort();
			this.#run = undefined;
		});
	}

	/** Makes it the source, if it is not. */
	start() {
		if (this.#run) return this.#run.opened;
		const ending = new AbortController();
		const { source: before } = this.#choices.now;
		const nextFrame = () => this.#nextFrame(ending.signal);
		const opened = this.#open(ending.signal).then(
			() => nextFrame,
			(error) => {
				if (ending.signal.aborted) return nextFrame;
				this.#choices.set("source", before);
				throw error;
			},
		);
		this.#run = { ending, opened };
		this.#choices.set("source", "camera");
		return opened;
	}

	/** @param {AbortSignal} ended */
	async #open(ended) {
		if (!navigator.mediaDevices)
			throw new Error(
				"browsers offer the camera only over HTTPS or on localhost",
			);
		const video = { facingMode: "environment", width: { ideal: 640 } };
		const stream = await navigator.mediaDevices
			.getUserMedia({ video })
			.catch((/** @type {Error} */ error) => {
				throw new Error(
					REFUSALS[error.name] ?? `the camera failed: ${error.message}`,
				);
			});
		const release = () => stream.getTracks().map((track) => track.stop());
		if (ended.aborted) return release();
		ended.addEventListener("abort", release);
		stream.getVideoTracks()[0]?.addEventListener("ended", () => {
			this.#choices.set("source", undefined);
			this.dispatchEvent(new Event("lost"));
		});
		this.#video.srcObject = stream;
		return this.#video.play();
	}

	/**
	 * The next to be shown, so that no backlog can form.
	 * @param {AbortSignal} ended
	 */
	async #nextFrame(ended) {
		for (let tries = 0; tries < MOST_UNREADABLE && !ended.aborted; tries += 1) {
			const waiting = new AbortController();
			await new Promise((resolve) => {
				this.#video.requestVideoFrameCallback(resolve);
				ended.addEventListener("abort", resolve, { signal: waiting.signal });
			});
			waiting.abort();
			const frame = await createImageBitmap(this.#video).catch(() => undefined);
			if (frame && !ended.aborted) return frame;
		}
		if (!ended.aborted) throw new Error("the camera gives no picture");
		return undefined;
	}
}
