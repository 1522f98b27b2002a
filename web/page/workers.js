// Starting workers, and the helpers that share the CPU engine's work.

/** @import { Setup } from "./helper.js" */

/** Each holds its own weights. With the main worker, three take five views in two turns. */
const MOST_HELPERS = 2;

/** In the message of a worker's error, if its script could not be fetched. */
export const NOT_LOADED = "its script did not load";

/**
 * A worker from a blob is bound by the page's content security policy. One from its own address would not be.
 * It must be sent no second message until it has answered the first.
 * @param {string} script
 */
export function startWorker(script) {
  // In Firefox, a static import here would pass the service worker by, and so fail offline.
  const source = `
    const loaded = import(${JSON.stringify(new URL(script, import.meta.url))});
    addEventListener("message", (event) => {
      event.stopImmediatePropagation();
      const pass = () => dispatchEvent(new MessageEvent("message", { data: event.data }));
      loaded.then(pass, () => reportError(new Error("${NOT_LOADED}")));
    }, { once: true });`;
  return new Worker(URL.createObjectURL(new Blob([source], { type: "text/javascript" })), { type: "module" });
}

/** It declines work until it has started, and after any failure. */
export class Helper {
  #worker = startWorker("helper.js");
  #isReady = false;

  /** @param {Setup} setup */
  static forSpareCores(setup) {
    return Array.from({ length: Math.min(MOST_HELPERS, navigator.hardwareConcurrency - 1) }, () => new Helper(setup));
  }

  /** @param {Setup} setup */
  constructor(setup) {
    this.#send(setup).catch(console.warn);
  }

  /** @param {Uint8Array} request */
  help = (request) => (this.#isReady ? this.#send(request) : Promise.reject());

  stop() {
    this.#worker.terminate();
  }

  /**
   * @param {Setup | Uint8Array} message
   * @returns {Promise<Uint8Array>}
   */
  #send(message) {
    this.#isReady = false;
    return new Promise((resolve, reject) => {
      this.#worker.onmessage = ({ data }) => {
        this.#isReady = true;
        resolve(data);
      };
      this.#worker.onerror = (event) => {
        // Or it would count as the main worker's own.
        event.preventDefault();
        this.stop();
        reject(event.message);
      };
      this.#worker.postMessage(message);
    });
  }
}
