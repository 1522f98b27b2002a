// The page's side of the worker. It replaces a worker that breaks, and leaves a GPU that fails.

/**
 * @import { Build, Site } from "./assets.js"
 * @import { Calls, Fault, HeadFiles, Progress, Reply } from "./worker.js"
 * @typedef {object} Listeners
 * @property {(progress?: Progress) => void} progress Called with nothing when a download is over.
 * @property {(useGpu: boolean, build: Build) => void} started
 * @property {(reason: string) => void} leftGpu
 */

/** Larger files would crowd out the weights in wasm's 4 GiB. */
const LARGEST_FILE = 256 * 2 ** 20;

/** A worker from a blob is bound by the page's content security policy. One from its own address would not be. */
const WORKER = URL.createObjectURL(
  new Blob([`import ${JSON.stringify(new URL("worker.js", import.meta.url))};`], { type: "text/javascript" }),
);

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

/** @param {Blob} file */
export function checkSize(file) {
  if (file.size > LARGEST_FILE) throw new Error("too large: the file is over this page's limit of 256 MiB");
}

/** @param {boolean} softwareToo */
async function hasAdapter(softwareToo) {
  const adapter = await navigator.gpu?.requestAdapter({ powerPreference: "high-performance" }).catch(() => null);
  return adapter != null && (softwareToo || !adapter.info?.isFallbackAdapter);
}

export class Client {
  /** @type {Worker | undefined} */ #worker;
  /** @type {HeadFiles | undefined} */ #head;
  /** @type {Promise<unknown>} */ #queue = Promise.resolve();
  #useGpu = false;
  #site;
  #build;
  #listeners;

  /**
   * @param {Site} site
   * @param {Listeners} listeners
   */
  constructor(site, listeners) {
    this.#site = site;
    this.#build = site.builds.cpu;
    this.#listeners = listeners;
  }

  /** @param {string} choice `gpu` takes any adapter, `auto` only a hardware one, and `cpu` none. */
  chooseEngine(choice) {
    return this.#inTurn(async () => {
      const { gpu } = this.#site.builds;
      this.#stop();
      this.#useGpu = choice !== "cpu" && gpu !== undefined && (await hasAdapter(choice === "gpu"));
      // The GPU build has the CPU engine too, so falling back needs no download.
      if (this.#useGpu && gpu) this.#build = gpu;
      else if (choice === "gpu")
        this.#listeners.leftGpu(gpu ? "this browser has no adapter" : "this site was built without it");
    });
  }

  /**
   * @template {Exclude<keyof Calls, "start">} Name
   * @param {Name} name
   * @param {Parameters<Calls[Name]>[0]} argument
   */
  call(name, argument) {
    const answer = this.#inTurn(async () => {
      const result = await this.#attempt(name, argument).finally(() => this.#listeners.progress());
      if (name === "useHead") this.#head = /** @type {HeadFiles} */ (argument);
      return result;
    });
    return /** @type {ReturnType<Calls[Name]>} */ (answer);
  }

  /**
   * @template T
   * @param {() => Promise<T>} work
   */
  #inTurn(work) {
    const result = this.#queue.then(work);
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
      if (error.fault === "decoder") throw new Error("it is damaged, or too large for this browser's memory");
      if (!this.#useGpu) throw new Error(`the engine stopped (${error.message}); the browser may be short of memory`);
      this.#leaveGpu();
      return this.#attempt(name, argument);
    }
  }

  #leaveGpu() {
    this.#useGpu = false;
    this.#listeners.leftGpu("the device failed or was lost");
    this.#listeners.started(false, this.#build);
  }

  async #start() {
    const worker = new Worker(WORKER, { type: "module" });
    try {
      await this.#send(worker, "start", { site: this.#site, build: this.#build, useGpu: this.#useGpu });
      if (this.#head) await this.#send(worker, "useHead", this.#head);
    } catch (error) {
      worker.terminate();
      throw error;
    }
    this.#listeners.started(this.#useGpu, this.#build);
    return worker;
  }

  #stop() {
    this.#worker?.terminate();
    this.#worker = undefined;
  }

  /**
   * @param {Worker} worker
   * @param {keyof Calls} name
   * @param {unknown} argument
   */
  #send(worker, name, argument) {
    return new Promise((resolve, reject) => {
      worker.onerror = (event) => reject(new Failure(event.message ?? "its script did not load", "engine"));
      worker.onmessage = (/** @type {MessageEvent<Reply>} */ { data }) => {
        if ("progress" in data) this.#listeners.progress(data.progress);
        else if ("error" in data) reject(new Failure(data.error, data.fault));
        else {
          if (data.leftGpu && this.#useGpu) this.#leaveGpu();
          resolve(data.result);
        }
      };
      worker.postMessage({ name, argument });
    });
  }
}
