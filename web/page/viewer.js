// Keeps the answer in step with the choices: that head, on that photo or the camera.

import { complain, describe, find, say } from "./dom.js";
import { chosenView, showPicture, showTags } from "./results.js";

/**
 * @import { Camera } from "./camera.js"
 * @import { Choices, Chosen, Photo } from "./choices.js"
 * @import { Client } from "./client.js"
 * @import { Tag } from "./engine/cpu/hdf.js"
 * @import { Heads } from "./heads.js"
 * @import { Look } from "./worker.js"
 */

/** The time constant of a live score. In time and not frames, so that a slow device lags no more. */
const SMOOTHING_MS = 400;

/** @returns {(tags: Tag[]) => Tag[]} */
function smoother() {
  let [last, lastAt] = [/** @type {Map<string, number>} */ (new Map()), 0];
  return (tags) => {
    const now = performance.now();
    const kept = Math.exp((lastAt - now) / SMOOTHING_MS);
    const blended = tags.map(({ label, score }) => ({
      label,
      score: kept * (last.get(label) ?? score) + (1 - kept) * score,
    }));
    [last, lastAt] = [new Map(blended.map(({ label, score }) => [label, score])), now];
    return blended.sort((a, b) => b.score - a.score);
  };
}

export class Viewer {
  /** @type {Chosen["source"]} */ #source;
  /** @type {Partial<Look>} */ #look = {};
  #parts;

  /** @param {{ client: Client, camera: Camera, heads: Heads, choices: Choices }} parts */
  constructor(parts) {
    this.#parts = parts;
    find("#views", HTMLElement).addEventListener("change", () => this.#show(this.#look));
    find("#retry", HTMLElement).addEventListener("click", () => parts.choices.renew());
    addEventListener("online", () => find("#retry", HTMLElement).hidden || parts.choices.renew());
    parts.choices.addEventListener("change", () => this.#follow(parts.choices.now, parts.choices.signal));
  }

  /**
   * @param {Chosen} chosen
   * @param {AbortSignal} outdated
   */
  async #follow({ source }, outdated) {
    const [photo, retry] = [source === "camera" ? undefined : source, find("#retry", HTMLElement)];
    const kept = source === this.#source ? { photo: this.#look.photo } : {};
    this.#source = source;
    this.#show(kept);
    say("#source", photo?.name ?? (source ? "Live camera" : "No picture"));
    find("#answer", HTMLElement).ariaBusy = String(source !== undefined);
    complain("#message");
    retry.hidden = true;
    /** @type {string | undefined} */ let subject;
    try {
      const { classes, note } = await this.#parts.client.use(await this.#parts.heads.files(), outdated);
      outdated.throwIfAborted();
      say("#head-note", `It knows ${classes} scenes. ${note}`);
      subject = photo?.name;
      if (source) await (photo ? this.#lookAtPhoto(photo, outdated) : this.#watch(outdated));
    } catch (error) {
      if (outdated.aborted) return;
      find("#answer", HTMLElement).ariaBusy = "false";
      this.#show({});
      retry.hidden = subject !== undefined;
      complain("#message", describe(error, subject));
    }
  }

  /**
   * @param {Photo} photo
   * @param {AbortSignal} outdated
   */
  async #lookAtPhoto(photo, outdated) {
    const wanted = { source: await photo.read(), photo: true, heat: true, slices: true };
    this.#answer(await this.#parts.client.call("look", wanted, outdated), outdated);
  }

  /** @param {AbortSignal} outdated */
  async #watch(outdated) {
    const [nextFrame, smooth] = [await this.#parts.camera.start(), smoother()];
    for (let frame = await nextFrame(); frame; frame = await nextFrame()) {
      const [source, view] = [frame, chosenView()];
      const wanted = { source, photo: false, heat: view === "evidence", slices: view === "slices" };
      const look = await this.#parts.client.call("look", wanted, outdated).finally(() => source.close());
      this.#answer({ ...look, tags: smooth(look.tags) }, outdated);
    }
  }

  /**
   * @param {Look} look
   * @param {AbortSignal} outdated
   */
  #answer(look, outdated) {
    outdated.throwIfAborted();
    find("#answer", HTMLElement).ariaBusy = "false";
    this.#show(look);
  }

  /** @param {Partial<Look>} look */
  #show(look) {
    this.#look = look;
    say("#timing", look.ms ? `, ${Math.round(look.ms)} ms a picture` : "");
    showTags({ tags: [], familiar: true, doubt: "", ...look });
    showPicture(look, this.#source === "camera");
  }
}
