import { find } from "./dom.js";

/** @type {Record<string, string>} */
const REFUSALS = {
  NotAllowedError: "the camera is blocked; allow it in this site's settings, or choose a photo",
  NotFoundError: "no camera was found",
  NotReadableError: "the camera could not start; another program may be using it",
};

export class Camera extends EventTarget {
  #video = find("#video", HTMLVideoElement);
  /** @type {MediaStream | undefined} */ #stream;
  /** @type {Promise<void> | undefined} */ #starting;

  get isOn() {
    return this.#stream !== undefined;
  }

  /** Fires `start` once it runs. */
  async start() {
    if (this.isOn) return;
    this.#starting ??= this.#open().finally(() => {
      this.#starting = undefined;
    });
    await this.#starting;
  }

  async #open() {
    if (!navigator.mediaDevices) throw new Error("browsers offer the camera only over HTTPS or on localhost");
    const video = { facingMode: "environment", width: { ideal: 640 } };
    const stream = await navigator.mediaDevices.getUserMedia({ video }).catch((/** @type {Error} */ error) => {
      throw new Error(REFUSALS[error.name] ?? `the camera failed: ${error.message}`);
    });
    stream.getVideoTracks()[0]?.addEventListener("ended", () => {
      this.stop();
      this.dispatchEvent(new Event("lost"));
    });
    this.#stream = stream;
    this.#video.srcObject = stream;
    this.dispatchEvent(new Event("start"));
    await this.#video.play();
  }

  /** Fires `stop` if it was running. */
  stop() {
    if (!this.#stream) return;
    for (const track of this.#stream.getTracks()) track.stop();
    this.#stream = undefined;
    this.dispatchEvent(new Event("stop"));
  }

  /**
   * The next frame to be shown, so that no backlog can form; or nothing, once the camera stops.
   * @returns {Promise<ImageBitmap | undefined>}
   */
  async nextFrame() {
    if (!this.isOn) return undefined;
    const waiting = new AbortController();
    await new Promise((resolve) => {
      this.#video.requestVideoFrameCallback(resolve);
      this.addEventListener("stop", resolve, { signal: waiting.signal });
    });
    waiting.abort();
    return this.isOn ? createImageBitmap(this.#video) : undefined;
  }
}
