// What outlives the tab, in IndexedDB. Each record is written alone and the
// other tabs are told, so that none undoes another's work.

/**
 * @import { OwnHead } from "./heads.js"
 * @import { Example, Frame } from "./lesson.js"
 * @typedef {object} Tables
 * @property {{ id: string, value?: string }} choices
 * @property {{ id: string, name: string }} scenes
 * @property {Example | Frame} examples
 * @property {OwnHead} heads
 */

const TABLES = /** @type {const} */ ([
	"choices",
	"scenes",
	"examples",
	"heads",
]);
/** One for each site on a host. */
const NAME = `hdf ${new URL("./", import.meta.url).pathname}`;

let made = 0;
/** In order of making, which is then the order of a table. */
export function newId() {
	made += 1;
	return `${Date.now()}-${String(made).padStart(6, "0")}-${Math.random().toString(36).slice(2)}`;
}

/** @returns {Promise<IDBDatabase>} */
function open() {
	return new Promise((resolve, reject) => {
		const request = indexedDB.open(NAME, 1);
		request.onupgradeneeded = () =>
			TABLES.map((table) =>
				request.result.createObjectStore(table, { keyPath: "id" }),
			);
		request.onsuccess = () => resolve(request.result);
		request.onerror = () => reject(request.error);
	});
}

/**
 * No method fails. It fires `error` instead, and the page goes on from memory.
 */
class Store extends EventTarget {
	/** @type {Promise<IDBDatabase> | undefined} */ #database;
	#writing = 0;
	#hasFailed = false;
	#otherTabs = new BroadcastChannel(NAME);

	/** Whether all that it was given is on the disk. */
	get isSafe() {
		return this.#writing === 0 && !this.#hasFailed;
	}

	/**
	 * @template {keyof Tables} Table
	 * @param {Table} table
	 * @returns {Promise<Tables[Table][]>}
	 */
	async all(table) {
		return (
			(await this.#transact(table, "readonly", (records) =>
				records.getAll(),
			)) ?? []
		);
	}

	/**
	 * @template {keyof Tables} Table
	 * @param {Table} table
	 * @param {string} id
	 * @returns {Promise<Tables[Table] | undefined>}
	 */
	get(table, id) {
		return this.#transact(table, "readonly", (records) => records.get(id));
	}

	/**
	 * @template {keyof Tables} Table
	 * @param {Table} table
	 * @param {Tables[Table]} record
	 */
	async put(table, record) {
		const written = await this.#transact(table, "readwrite", (records) =>
			records.put(record),
		);
		if (written !== undefined)
			this.#otherTabs.postMessage({ table, id: record.id });
	}

	/**
	 * @param {keyof Tables} table
	 * @param {string} id
	 */
	async remove(table, id) {
		await this.#transact(table, "readwrite", (records) => records.delete(id));
		this.#otherTabs.postMessage({ table, id });
	}

	/**
	 * @template {keyof Tables} Table
	 * @param {Table} table
	 * @param {(id: string, record?: Tables[Table]) => void} listener Gets no
	 * record if another tab has removed it.
	 */
	onChangeElsewhere(table, listener) {
		this.#otherTabs.addEventListener("message", async ({ data }) => {
			if (data.table === table)
				listener(data.id, await this.get(table, data.id));
		});
	}

	clear() {
		return Promise.all(
			TABLES.map((table) =>
				this.#transact(table, "readwrite", (records) => records.clear()),
			),
		);
	}

	/**
	 * @template T
	 * @param {keyof Tables} table
	 * @param {IDBTransactionMode} mode
	 * @param {(records: IDBObjectStore) => IDBRequest<T>} ask
	 * @returns {Promise<T | undefined>}
	 */
	async #transact(table, mode, ask) {
		const writes = Number(mode === "readwrite");
		this.#writing += writes;
		try {
			this.#database ??= open();
			const transaction = (await this.#database).transaction(table, mode);
			const request = ask(transaction.objectStore(table));
			// Or a reload just now would abort it.
			transaction.commit();
			await new Promise((resolve, reject) => {
				transaction.oncomplete = resolve;
				transaction.onabort = () => reject(transaction.error);
			});
			return request.result;
		} catch (error) {
			console.warn(error);
			this.#hasFailed = true;
			this.dispatchEvent(new Event("error"));
			return undefined;
		} finally {
			this.#writing -= writes;
		}
	}
}

export const store = new Store();
