// Collects examples of the visitor's own scenes, and trains a head on them.

import { checkSize } from "./client.js";
import { describe, draw, find, newRow, onFiles, percent, say } from "./dom.js";

/**
 * @import { Camera } from "./camera.js"
 * @import { Client } from "./client.js"
 * @import { Heads } from "./heads.js"
 * @import { Source } from "./worker.js"
 * @typedef {{ row: HTMLElement, examples: Set<Float32Array> }} Scene
 */

const HEAD_NAME = "my-scenes.head";
const SMALLEST_SCENE = 2;
const FRAMES = 10;
/** Long enough for a moving camera to see something new. */
const FRAME_GAP_MS = 200;
const MOST_COMPLAINTS = 5;

/** @param {number} count */
const pictures = (count) => `${count} picture${count === 1 ? "" : "s"}`;

/** @param {Scene} scene */
const nameOf = (scene) => find(".name", HTMLInputElement, scene.row).value.trim().normalize("NFC");

export class Lesson {
  /** @type {Set<Scene>} */ #scenes = new Set();
  /** Examples arrive, and training starts, in the order that they were asked for. @type {Promise<void>} */
  #work = Promise.resolve();
  #unsaved = false;
  #client;
  #camera;
  #heads;

  /**
   * @param {Client} client
   * @param {Camera} camera
   * @param {Heads} heads
   */
  constructor(client, camera, heads) {
    this.#client = client;
    this.#camera = camera;
    this.#heads = heads;
    this.#addScene();
    this.#addScene();
    find("#add-class", HTMLElement).addEventListener("click", () => this.#addScene().focus());
    find("#train", HTMLElement).addEventListener("click", () => this.#inTurn(() => this.#train()));
    find("#save", HTMLElement).addEventListener("click", () => {
      this.#unsaved = false;
    });
    addEventListener("beforeunload", (event) => this.#unsaved && event.preventDefault());
  }

  /** @param {() => Promise<void>} work */
  #inTurn(work) {
    say("#teach-message", "");
    this.#work = this.#work.then(work).catch((error) => {
      say("#teach-status", "");
      say("#teach-message", describe(error));
    });
  }

  /** @returns {HTMLElement} Its name field. */
  #addScene() {
    const row = find("#classes", HTMLElement).appendChild(newRow("#class-row"));
    /** @type {Scene} */ const scene = { row, examples: new Set() };
    const addFiles = (/** @type {File[]} */ files) => this.#inTurn(() => this.#addFiles(scene, files));
    this.#scenes.add(scene);
    onFiles(find(".add", HTMLButtonElement, row), find(".files", HTMLInputElement, row), addFiles);
    row.addEventListener("drop", (event) => {
      event.preventDefault();
      addFiles([...(event.dataTransfer?.files ?? [])]);
    });
    find(".record", HTMLElement, row).addEventListener("click", () => this.#inTurn(() => this.#record(scene)));
    find(".name", HTMLElement, row).addEventListener("input", () => this.#changed(scene));
    find(".remove", HTMLElement, row).addEventListener("click", () => {
      if (scene.examples.size > 0 && !confirm(`Remove this scene and its ${pictures(scene.examples.size)}?`)) return;
      this.#scenes.delete(scene);
      row.remove();
      this.#changed(scene);
      find("#add-class", HTMLElement).focus();
    });
    say(".count", pictures(0), row);
    return find(".name", HTMLElement, row);
  }

  /** @param {Scene} scene */
  #changed(scene) {
    say(".count", pictures(scene.examples.size), scene.row);
    this.#unsaved = [...this.#scenes].some(({ examples }) => examples.size > 0);
    if (!find("#save", HTMLElement).hidden) say("#teach-status", "Train again to take in your changes.");
  }

  /**
   * @param {Scene} scene
   * @param {File[]} files
   */
  async #addFiles(scene, files) {
    const complaints = [];
    for (const file of files) {
      try {
        checkSize(file);
        await this.#study(scene, file);
      } catch (error) {
        complaints.push(describe(error, file.name));
      }
    }
    const more = complaints.splice(MOST_COMPLAINTS).length;
    if (more > 0) complaints.push(`${more} more could not be added`);
    if (complaints.length > 0) throw new Error(`Left out:\n${complaints.join("\n")}`);
  }

  /** @param {Scene} scene */
  async #record(scene) {
    await this.#camera.start();
    for (let taken = 0; taken < FRAMES; taken += 1) {
      const frame = await this.#camera.nextFrame();
      if (!frame) return;
      const gap = new Promise((resolve) => setTimeout(resolve, FRAME_GAP_MS));
      await this.#study(scene, frame).finally(() => frame.close());
      await gap;
    }
  }

  /**
   * @param {Scene} scene
   * @param {Source} source
   */
  async #study(scene, source) {
    const { features, thumbnail } = await this.#client.call("study", source);
    // A twin would flatter the cross-validation, or teach one picture two names.
    const isTwin = (/** @type {Float32Array} */ other) => other.every((value, at) => value === features[at]);
    const holder = [...this.#scenes].find(({ examples }) => [...examples].some(isTwin));
    if (holder === scene) return;
    if (holder) throw new Error("another scene already has this picture");

    const button = document.createElement("button");
    button.ariaLabel = button.title = source instanceof File ? `Remove ${source.name}` : "Remove this frame";
    button.append(draw(thumbnail));
    button.addEventListener("click", () => {
      scene.examples.delete(features);
      button.remove();
      this.#changed(scene);
      find(".add", HTMLElement, scene.row).focus();
    });
    find(".examples", HTMLElement, scene.row).append(button);
    scene.examples.add(features);
    this.#changed(scene);
  }

  async #train() {
    const scenes = [...this.#scenes].filter((scene) => nameOf(scene) !== "" || scene.examples.size > 0);
    const names = scenes.map(nameOf);
    const small = scenes.find(({ examples }) => examples.size < SMALLEST_SCENE);
    if (scenes.length < 2) throw new Error("it needs two or more scenes to tell apart");
    if (names.includes("")) throw new Error("give each scene a name");
    if (new Set(names).size < names.length) throw new Error("two scenes have the same name");
    if (small) throw new Error(`“${nameOf(small)}” needs at least ${pictures(SMALLEST_SCENE)}`);

    say("#teach-status", "Training…");
    const labels = scenes.flatMap((scene) => Array.from(scene.examples, () => nameOf(scene)));
    const features = scenes.flatMap(({ examples }) => [...examples]);
    const { bytes, accuracy, cautions } = await this.#client.call("train", { labels, features });
    await this.#heads.add(HEAD_NAME, { bytes, backbones: [] });

    const link = find("#save", HTMLAnchorElement);
    URL.revokeObjectURL(link.href);
    link.href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
    link.download = HEAD_NAME;
    link.hidden = false;
    say(
      "#teach-status",
      `Learned ${scenes.length} scenes from ${pictures(labels.length)}, with ${percent(accuracy)} right in ` +
        `cross-validation. ${cautions.join(". ") || "Try it on a new photo or the camera"}.`,
    );
  }
}
