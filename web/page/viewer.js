// Keeps the result in step with the current photo, or with the camera.

import { checkSize } from "./client.js";
import { describe, find, say } from "./dom.js";
import { chosenView, showPicture, showTags } from "./results.js";

/**
 * @import { Camera } from "./camera.js"
 * @import { Client } from "./client.js"
 * @import { Tag } from "./engine/cpu/hdf.js"
 * @import { Look } from "./worker.js"
 */

/** The time constant of a live score. In time and not frames, so that a slow device lags no more. */
const SMOOTHING_MS = 400;

export class Viewer {
  /** @type {File | undefined} */ #photo;
  /** @type {Look | undefined} */ #look;
  /** @type {Map<string, number>} */ #smoothed = new Map();
  #smoothedAt = 0;
  /** Counts changes of picture or head, so that an answer to an older question is dropped. */
  #question = 0;
  #running = false;
  #client;
  #camera;

  /**
   * @param {Client} client
   * @param {Camera} camera
   */
  constructor(client, camera) {
    this.#client = client;
    this.#camera = camera;
    find("#views", HTMLElement).addEventListener("change", () => showPicture(this.#look, camera.isOn));
    camera.addEventListener("start", () => {
      this.#photo = undefined;
      this.#show("Live camera");
      this.refresh();
    });
    camera.addEventListener("stop", () => {
      this.#question += 1;
      this.#show("No picture");
    });
  }

  /** @param {File} photo */
  open(photo) {
    this.#camera.stop();
    this.#photo = photo;
    say("#source", photo.name);
    this.refresh();
  }

  /** Looks again, as after a change of head or engine. */
  async refresh() {
    this.#question += 1;
    this.#smoothed.clear();
    if (this.#running) return;
    this.#running = true;
    for (let asked = 0; asked !== this.#question || this.#camera.isOn; ) {
      asked = this.#question;
      const photo = this.#photo;
      find("#answer", HTMLElement).ariaBusy = String(photo !== undefined);
      try {
        await (photo ? this.#lookAtPhoto(photo, asked) : this.#lookAtFrame(asked));
      } catch (error) {
        if (asked !== this.#question) continue;
        this.#photo = undefined;
        this.#camera.stop();
        this.#show("No picture");
        say("#message", describe(error, photo?.name));
      }
    }
    find("#answer", HTMLElement).ariaBusy = "false";
    this.#running = false;
  }

  /**
   * @param {File} source
   * @param {number} asked
   */
  async #lookAtPhoto(source, asked) {
    checkSize(source);
    const look = await this.#client.call("look", { source, photo: true, heat: true, slices: true });
    if (asked === this.#question) this.#show(source.name, look);
  }

  /** @param {number} asked */
  async #lookAtFrame(asked) {
    const source = await this.#camera.nextFrame();
    if (!source) return;
    const view = chosenView();
    const wanted = { source, photo: false, heat: view === "evidence", slices: view === "slices" };
    const look = await this.#client.call("look", wanted).finally(() => source.close());
    if (asked === this.#question) this.#show("Live camera", { ...look, tags: this.#smooth(look.tags) });
  }

  /** @param {Tag[]} tags */
  #smooth(tags) {
    const now = performance.now();
    const kept = Math.exp((this.#smoothedAt - now) / SMOOTHING_MS);
    const blend = (/** @type {Tag} */ { label, score }) => ({
      label,
      score: kept * (this.#smoothed.get(label) ?? score) + (1 - kept) * score,
    });
    const smoothed = tags.map(blend).sort((a, b) => b.score - a.score);
    this.#smoothed = new Map(smoothed.map(({ label, score }) => [label, score]));
    this.#smoothedAt = now;
    return smoothed;
  }

  /**
   * @param {string} source
   * @param {Look} [look]
   */
  #show(source, look) {
    this.#look = look;
    say("#source", source);
    say("#timing", look ? `, ${Math.round(look.ms)} ms a picture` : "");
    showTags(look ?? { tags: [], familiar: true, doubt: "" });
    showPicture(look, this.#camera.isOn);
  }
}
