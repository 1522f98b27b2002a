// The list of heads: the site's, and those opened or taught here. None ever
// replaces another, but by training again.

import { load, readSite } from "./assets.js";
import { complain, describe, find, onFiles, say } from "./dom.js";
import { checkSize, kindOf } from "./files.js";
import { firstFree } from "./folders.js";
import { showDownload } from "./results.js";
import { newId, store } from "./store.js";

/**
 * @import { Site } from "./assets.js"
 * @import { Choices } from "./choices.js"
 * @import { Client } from "./client.js"
 * @import { HeadFiles } from "./worker.js"
 * @typedef {HeadFiles & { id: string, name: string, signature?: string,
 * summary?: string }} OwnHead
 */

/** A site's head goes by its name, which never starts with a slash. */
const TAUGHT = "/taught";

/** Fires `change` when the visitor's own heads do. */
export class Heads extends EventTarget {
	#select = find("#heads", HTMLSelectElement);
	/** @type {Site["heads"]} */ #offered = [];
	/** @type {Map<string, OwnHead>} */ #own = new Map();
	/** @type {Map<string, Promise<HeadFiles>>} */ #loading = new Map();
	#restored;
	#client;
	#choices;

	/** @param {{ client: Client, choices: Choices }} parts */
	constructor({ client, choices }) {
		super();
		this.#client = client;
		this.#choices = choices;
		this.#restored = store.all("heads").then((kept) => {
			for (const head of kept) this.#own.set(head.id, head);
			this.#changed();
		});
		store.onChangeElsewhere("heads", (id, head) => {
			if (head) this.#own.set(id, head);
			else this.#own.delete(id);
			this.#loading.delete(id);
			this.#changed();
		});
		choices.addEventListener("change", () => {
			complain("#head-message");
			this.#show();
		});
		this.#select.addEventListener("change", () =>
			choices.set("head", this.#select.value),
		);
		onFiles(
			find("#open-head", HTMLButtonElement),
			find("#head-files", HTMLInputElement),
			(files) => this.open(files),
		);
		find("#remove-head", HTMLElement).addEventListener("click", () => {
			const head = this.#own.get(this.#chosen);
			if (head && confirm(`Remove ${head.name} from this device?`))
				this.#remove(head).catch((error) => complain("#head-message", error));
		});
	}

	get taught() {
		return this.#own.get(TAUGHT);
	}

	get #chosen() {
		const { head = "" } = this.#choices.now;
		const isListed =
			this.#own.has(head) || this.#offered.some(({ name }) => name === head);
		return isListed ? head : (this.#offered[0]?.name ?? "");
	}

	/**
	 * The chosen head's, which are the same object each time.
	 * @returns {Promise<HeadFiles>}
	 */
	async files() {
		[{ heads: this.#offered }] = await Promise.all([
			readSite(),
			this.#restored,
		]);
		await this.#choices.noteFirstHead(this.#offered[0]?.name ?? "");
		this.#show();
		const id = this.#chosen;
		const loading = this.#loading.get(id) ?? this.#load(id);
		this.#loading.set(id, loading);
		loading.catch(() => this.#loading.delete(id));
		return loading;
	}

	/**
	 * @param {Pick<OwnHead, "bytes" | "signature" | "summary">} head
	 * @returns {string} What to choose it by.
	 */
	keepTaught(head) {
		return this.#keep({
			...head,
			id: TAUGHT,
			name: "Taught here",
			backbones: [],
		});
	}

	/**
	 * Adds each head to the menu, and chooses the first.
	 * @param {File[]} files Heads, and any backbones that they need.
	 */
	async open(files) {
		const choose = this.#choices.claim("head");
		const kinds = await Promise.all(files.map(kindOf));
		const backbones = files.filter((_, at) => kinds[at] === "backbone");
		let heads = files.filter((_, at) => kinds[at] === "head");
		// A file of no known kind is tried too, so that it gets a message.
		if (heads.length === 0)
			heads = files.filter((file) => !backbones.includes(file)).slice(0, 1);
		complain("#head-message");
		say("#open-head", "Opening…");

		const opened = [];
		const failures = [];
		if (heads.length === 0)
			failures.push("open a backbone together with the .head that needs it");
		for (const file of heads) {
			try {
				opened.push(await this.#openOne(file, backbones));
			} catch (error) {
				failures.push(describe(error, file.name));
			}
		}
		if (opened.length > 0) choose(opened[0]);
		complain("#head-message", failures.join("\n"));
		say("#open-head", "Open a .head");
	}

	/**
	 * @param {File} file
	 * @param {File[]} backboneFiles
	 * @returns {Promise<string>} What to choose it by.
	 */
	async #openOne(file, backboneFiles) {
		// A chosen file can change on the disk, and a copy cannot.
		const copy = async (/** @type {File} */ file) =>
			new Uint8Array(await checkSize(file).arrayBuffer());
		const given = await Promise.all(backboneFiles.map(copy));
		const backbones = given.map((bytes) => new Blob([bytes]));
		const bytes = await copy(file);
		await this.#restored;
		for (const backbone of backbones)
			await this.#client.call("checkBackbone", backbone);
		const needed = await this.#neededBy(bytes, [
			...backbones,
			...this.#backbones,
		]);
		await this.#client.call("checkHead", { bytes, backbones: needed });

		const own = [...this.#own.values()];
		const same = own.find(
			(head) => head.id !== TAUGHT && indexedDB.cmp(head.bytes, bytes) === 0,
		);
		const isTaken = (/** @type {string} */ name) =>
			[...own, ...this.#offered].some((head) => head.name === name);
		const name =
			same?.name ??
			firstFree(file.name, (number) => `${file.name} (${number})`, isTaken);
		const id = same?.id ?? `/${newId()}`;
		return this.#keep({ id, name, bytes, backbones: needed });
	}

	/**
	 * @param {HeadFiles["bytes"]} bytes Of a head.
	 * @param {Blob[]} backbones
	 */
	async #neededBy(bytes, backbones) {
		const places = await this.#client.call("placesOfNeeded", {
			bytes,
			backbones,
		});
		return backbones.filter((_, place) => places.includes(place));
	}

	/**
	 * Another head may depend on a backbone that is kept only with this one, and
	 * then takes that over.
	 * @param {OwnHead} removed
	 */
	async #remove(removed) {
		const others =
			removed.backbones.length > 0
				? [...this.#own.values()].filter((head) => head !== removed)
				: [];
		for (const head of others) {
			const backbones = await this.#neededBy(head.bytes, [
				...head.backbones,
				...removed.backbones,
			]);
			if (backbones.some((backbone) => !head.backbones.includes(backbone)))
				this.#keep({ ...head, backbones });
		}
		this.forget([removed.id]);
	}

	/** By default, all of the visitor's own. */
	forget(ids = [...this.#own.keys()]) {
		const isChosen = ids.includes(this.#chosen);
		for (const id of ids) {
			this.#own.delete(id);
			this.#loading.delete(id);
			store.remove("heads", id);
		}
		this.#changed();
		if (isChosen) this.#choices.set("head", undefined);
	}

	/** One head may need a backbone that came with another. */
	get #backbones() {
		return [...this.#own.values()].flatMap(({ backbones }) => backbones);
	}

	/** @param {string} id */
	async #load(id) {
		const own = this.#own.get(id);
		const file = this.#offered.find(({ name }) => name === id)?.file;
		if (own)
			return {
				bytes: own.bytes,
				backbones: [...new Set([...own.backbones, ...this.#backbones])],
			};
		if (!file) throw new Error("this site has no heads");
		const onProgress = (/** @type {number} */ received) =>
			showDownload(id, { what: id, received, total: file.bytes });
		return {
			bytes: await load(file, onProgress).finally(() => showDownload(id)),
			backbones: [],
		};
	}

	/** @param {OwnHead} head */
	#keep(head) {
		this.#own.set(head.id, head);
		this.#loading.delete(head.id);
		store.put("heads", head);
		// Or the browser may clear it when room is short.
		navigator.storage?.persist?.();
		this.#changed();
		return head.id;
	}

	#changed() {
		this.#show();
		this.dispatchEvent(new Event("change"));
	}

	#show() {
		const all = [
			...this.#offered.map(({ name }) => ({ id: name, name })),
			...this.#own.values(),
		];
		// Rebuilding an open menu would close it.
		if (
			all.length !== this.#select.length ||
			all.some(({ id }, at) => id !== this.#select.options[at]?.value)
		)
			this.#select.replaceChildren(
				...all.map(({ id, name }) => new Option(name, id)),
			);
		this.#select.value = this.#chosen;
		this.#select.disabled = this.#offered.length === 0;
		find("#remove-head", HTMLElement).hidden = !this.#own.has(this.#chosen);
	}
}
