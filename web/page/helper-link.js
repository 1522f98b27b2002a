// The main worker's end of a helper.

/** @import { Setup } from "./helper.js" */

/** It declines work while it is being set up, and after any failure. */
export class HelperLink {
	/** @type {Promise<unknown>} */ #last = Promise.resolve();
	#unanswered = 0;
	#port;

	/** @param {MessagePort} port */
	constructor(port) {
		this.#port = port;
	}

	/** @param {Setup} setup */
	prepare(setup) {
		this.#send(setup).catch(console.warn);
	}

	/** @param {Uint8Array} request */
	help = (request) =>
		this.#unanswered === 0 ? this.#send(request) : Promise.reject();

	/** @param {Setup | Uint8Array} message */
	#send(message) {
		/** @type {() => Promise<Uint8Array>} */
		const exchange = () =>
			new Promise((resolve, reject) => {
				this.#port.onmessage = ({ data }) => {
					if (typeof data === "string") return reject(new Error(data));
					this.#unanswered -= 1;
					resolve(data);
				};
				this.#port.postMessage(message);
			});
		this.#unanswered += 1;
		const answer = this.#last.then(exchange);
		this.#last = answer;
		return answer;
	}
}
