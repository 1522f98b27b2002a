// What the visitor chose last. Everything slow works towards this, and stops
// when it changes.

import { store } from "./store.js";

/**
 * @typedef {{ name: string, read: () => Promise<Blob> }} Photo
 * @typedef {object} Chosen
 * @property {string} [head] With none, the site's first.
 * @property {string} [engine]
 * @property {Photo | "camera"} [source]
 */

const KEPT = /** @type {const} */ (["head", "engine"]);

/**
 * Fires `change`, even for the same choice again, which is how a failure is
 * retried.
 */
export class Choices extends EventTarget {
	/** @type {Readonly<Chosen>} */ now = {};
	/** @type {Map<keyof Chosen, object>} */ #claims = new Map();
	#standing = new AbortController();

	/** Aborted by the next change. */
	get signal() {
		return this.#standing.signal;
	}

	/** Takes up an earlier visit's choices, where this one has made none. */
	async restore() {
		for (const key of KEPT) {
			const kept = await store.get("choices", key);
			if (kept && !this.#claims.has(key))
				this.now = { ...this.now, [key]: kept.value };
		}
		this.renew();
	}

	/**
	 * A site that now starts with another head, as after `serve --head`, overrules
	 * an earlier visit's choice.
	 * @param {string} name
	 */
	async noteFirstHead(name) {
		const before = await store.get("choices", "first head");
		if (before?.value === name) return;
		store.put("choices", { id: "first head", value: name });
		const isFromEarlierVisit = this.now.head && !this.#claims.has("head");
		if (before && isFromEarlierVisit) this.set("head", undefined);
	}

	/**
	 * For a choice whose value comes later. Giving it does nothing if there has
	 * been another since.
	 * @template {keyof Chosen} Key
	 * @param {Key} key
	 * @returns {(value: Chosen[Key]) => void}
	 */
	claim(key) {
		const claim = {};
		this.#claims.set(key, claim);
		return (value) => {
			if (this.#claims.get(key) !== claim) return;
			this.now = { ...this.now, [key]: value };
			for (const id of KEPT)
				if (id === key) store.put("choices", { id, value: this.now[id] });
			this.renew();
		};
	}

	/**
	 * @template {keyof Chosen} Key
	 * @param {Key} key
	 * @param {Chosen[Key]} value
	 */
	set(key, value) {
		this.claim(key)(value);
	}

	renew() {
		this.#standing.abort();
		this.#standing = new AbortController();
		this.dispatchEvent(new Event("change"));
	}
}
