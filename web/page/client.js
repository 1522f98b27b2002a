// The page's side of the worker. It replaces a worker that breaks, and leaves a
// GPU that fails.

import { readSite } from "./assets.js";
import { NOT_LOADED, startHelpers, startWorker } from "./workers.js";

/**
 * @import { Build } from "./assets.js"
 * @import { Calls, Fault, HeadFiles, Progress, Reply } from "./worker.js"
 * @typedef {object} Listeners
 * @property {(progress?: Progress) => void} progress Called with nothing when a
 * download is over.
 * @property {(useGpu: boolean, build: Build) => void} started Called once a
 * head can be run.
 * @property {(reason: string) => void} leftGpu
 */

class Failure extends Error {
	/**
	 * @param {string} message
	 * @param {Fault} fault
	 */
	constructor(message, fault) {
		super(message);
		this.fault = fault;
	}
}

/** @param {boolean} softwareToo */
async function hasAdapter(softwareToo) {
	const adapter = await navigator.gpu
		?.requestAdapter({ powerPreference: "high-performance" })
		.catch(() => null);
	return adapter != null && (softwareToo || !adapter.info?.isFallbackAdapter);
}

export class Client {
	/** @type {Worker | undefined} */ #worker;
	/** @type {{ files: HeadFiles, facts: Awaited<ReturnType<Calls["useHead"]>> } | undefined} */ #head;
	/** @type {Promise<unknown>} */ #queue = Promise.resolve();
	/** Until the next worker starts. @type {string | undefined} */ #choice =
		"auto";
	/** @type {Build | undefined} */ #build;
	/** @type {ReturnType<typeof startHelpers>} */ #helpers = [];
	#useGpu = false;
	#listeners;

	/** @param {Listeners} listeners */
	constructor(listeners) {
		this.#listeners = listeners;
	}

	/**
	 * @param {string} choice `gpu` takes any adapter, `auto` only a hardware one,
	 * and `cpu` none.
	 */
	chooseEngine(choice) {
		this.#inTurn(async () => {
			this.#stop();
			this.#choice = choice;
		});
	}

	/**
	 * Makes a head the one that looks at pictures.
	 * @param {HeadFiles} files
	 * @param {AbortSignal} outdated
	 */
	use(files, outdated) {
		return this.#inTurn(async () => {
			outdated.throwIfAborted();
			if (this.#head?.files === files && this.#worker) return this.#head.facts;
			this.#head = undefined;
			const facts = await /** @type {ReturnType<Calls["useHead"]>} */ (
				this.#attempt("useHead", files)
			);
			this.#head = { files, facts };
			this.#announce();
			return facts;
		});
	}

	/**
	 * @template {Exclude<keyof Calls, "start" | "useHead">} Name
	 * @param {Name} name
	 * @param {Parameters<Calls[Name]>[0]} argument
	 * @param {AbortSignal} [outdated] It is not begun once this is aborted.
	 */
	call(name, argument, outdated) {
		const answer = this.#inTurn(async () => {
			outdated?.throwIfAborted();
			return this.#attempt(name, argument);
		});
		return /** @type {ReturnType<Calls[Name]>} */ (answer);
	}

	/** Waits until nothing is queued, and nothing has followed on at once. */
	async whenIdle() {
		let awaited;
		while (awaited !== this.#queue) {
			awaited = this.#queue;
			await awaited;
			await new Promise((resolve) => setTimeout(resolve));
		}
	}

	/**
	 * @template T
	 * @param {() => Promise<T>} work
	 */
	#inTurn(work) {
		const result = this.#queue
			.then(work)
			.finally(() => this.#listeners.progress());
		this.#queue = result.catch(() => {});
		return result;
	}

	/**
	 * @param {keyof Calls} name
	 * @param {unknown} argument
	 * @returns {Promise<unknown>}
	 */
	async #attempt(name, argument) {
		try {
			this.#worker ??= await this.#start();
			return await this.#send(this.#worker, name, argument);
		} catch (error) {
			if (!(error instanceof Failure) || error.fault === "input") throw error;
			this.#stop();
			if (error.fault === "script")
				throw new Error(
					"a download failed; check the connection and try again",
				);
			if (error.fault === "decoder")
				throw new Error(
					"it is damaged, or too large for this browser's memory",
				);
			if (!this.#useGpu)
				throw new Error(
					`the engine stopped (${error.message}); the browser may be short of memory`,
				);
			this.#leaveGpu();
			return this.#attempt(name, argument);
		}
	}

	#leaveGpu() {
		this.#useGpu = false;
		this.#listeners.leftGpu("the device failed or was lost");
		this.#announce();
	}

	#announce() {
		if (this.#head && this.#build)
			this.#listeners.started(this.#useGpu, this.#build);
	}

	async #start() {
		const site = await readSite();
		const choice = this.#choice;
		const { cpu, gpu } = site.builds;
		if (choice)
			this.#useGpu =
				choice !== "cpu" &&
				gpu !== undefined &&
				(await hasAdapter(choice === "gpu"));
		if (choice === "gpu" && !this.#useGpu)
			this.#listeners.leftGpu(
				gpu ? "this browser has no adapter" : "this site was built without it",
			);
		this.#choice = undefined;
		// The GPU build has the CPU engine too, so falling back needs no download.
		this.#build = (this.#useGpu ? gpu : this.#build) ?? cpu;

		const worker = startWorker("worker.js");
		this.#helpers = this.#useGpu ? [] : startHelpers();
		const ports = this.#helpers.map(({ port }) => port);
		try {
			await this.#send(
				worker,
				"start",
				{ site, build: this.#build, useGpu: this.#useGpu, ports },
				ports,
			);
			if (this.#head) await this.#send(worker, "useHead", this.#head.files);
		} catch (error) {
			worker.terminate();
			this.#stop();
			throw error;
		}
		this.#announce();
		return worker;
	}

	#stop() {
		this.#worker?.terminate();
		for (const { worker } of this.#helpers) worker.terminate();
		this.#worker = undefined;
	}

	/**
	 * @param {Worker} worker
	 * @param {keyof Calls} name
	 * @param {unknown} argument
	 * @param {MessagePort[]} [ports] Those in the argument.
	 */
	#send(worker, name, argument, ports = []) {
		return new Promise((resolve, reject) => {
			worker.onerror = (event) =>
				reject(
					new Failure(
						event.message,
						event.message?.includes(NOT_LOADED) ? "script" : "engine",
					),
				);
			worker.onmessage = (/** @type {MessageEvent<Reply>} */ { data }) => {
				if ("progress" in data) this.#listeners.progress(data.progress);
				else if ("error" in data) reject(new Failure(data.error, data.fault));
				else {
					if (data.leftGpu && this.#useGpu) this.#leaveGpu();
					resolve(data.result);
				}
			};
			worker.postMessage({ name, argument }, ports);
		});
	}
}
