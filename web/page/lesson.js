// The visitor's scenes and their examples, kept in the store as they change.

import { newId, store } from "./store.js";

/**
 * @import { Studied } from "./worker.js"
 * @typedef {Studied & { id: string, scene: string, name: string }} Example
 * @typedef {{ id: string, name: string, examples: Example[] }} Scene
 */

const FEWEST_SCENES = 2;

/** @param {Scene} scene */
export const nameOf = (scene) => scene.name.trim().normalize("NFC");

/** @param {Scene} scene */
const isUsed = (scene) => nameOf(scene) !== "" || scene.examples.length > 0;

/** Fires `change`. */
export class Lesson extends EventTarget {
  /** @type {Scene[]} */ scenes = [];

  /** Those with a name or an example. */
  get used() {
    return this.scenes.filter(isUsed);
  }

  /** The same for as long as training would give the same head. */
  get signature() {
    return JSON.stringify(this.used.map((scene) => [nameOf(scene), scene.examples.map(({ id }) => id)]));
  }

  async restore() {
    const [kept, examples] = await Promise.all([store.all("scenes"), store.all("examples")]);
    const names = new Map(kept.map(({ id, name }) => [id, name]));
    // Another tab may have removed a scene that this one had added to.
    const ids = new Set([...names.keys(), ...examples.map(({ scene }) => scene)]);
    const withId = (/** @type {string} */ id) => ({
      id,
      name: names.get(id) ?? "",
      examples: examples.filter(({ scene }) => scene === id),
    });
    this.scenes = [...ids].map(withId).filter(isUsed);
    while (this.scenes.length < FEWEST_SCENES) this.addScene();
    this.#changed();
  }

  addScene() {
    /** @type {Scene} */ const scene = { id: newId(), name: "", examples: [] };
    this.scenes.push(scene);
    this.#changed();
    return scene;
  }

  /**
   * The one that has this name, or else an unused or new one that takes it.
   * @param {string} name
   * @param {(scene: Scene) => boolean} isFree
   */
  sceneNamed(name, isFree) {
    const found = this.scenes.find((scene) => nameOf(scene) === name);
    const scene = found ?? this.scenes.find((scene) => !isUsed(scene) && isFree(scene)) ?? this.addScene();
    this.rename(scene, name);
    return scene;
  }

  /**
   * @param {Scene} scene
   * @param {string} name
   */
  rename(scene, name) {
    scene.name = name;
    store.put("scenes", { id: scene.id, name });
    this.#changed();
  }

  /** @param {Scene} scene */
  removeScene(scene) {
    this.scenes = this.scenes.filter((other) => other !== scene);
    for (const { id } of scene.examples) store.remove("examples", id);
    store.remove("scenes", scene.id);
    this.#changed();
  }

  /**
   * @param {Scene} scene
   * @param {Example} example
   */
  add(scene, example) {
    // A twin would flatter the cross-validation, or teach one picture two names.
    const isTwin = (/** @type {Example} */ other) =>
      other.features.every((value, at) => value === example.features[at]);
    const holder = this.scenes.find(({ examples }) => examples.some(isTwin));
    if (holder === scene || !this.scenes.includes(scene)) return;
    if (holder) throw new Error("another scene already has this picture");
    scene.examples = [...scene.examples, example].sort((a, b) => (a.id < b.id ? -1 : 1));
    store.put("examples", example);
    this.rename(scene, scene.name);
  }

  /**
   * @param {Scene} scene
   * @param {Example} example
   */
  remove(scene, example) {
    scene.examples = scene.examples.filter((other) => other !== example);
    store.remove("examples", example.id);
    this.#changed();
  }

  /**
   * @param {Example} example
   * @param {Studied} studied By another release of the page.
   */
  revise(example, studied) {
    Object.assign(example, studied);
    if (this.scenes.some(({ examples }) => examples.includes(example))) store.put("examples", example);
  }

  /** Those in use, once each has a name of its own. */
  named() {
    // Many disks would make one folder of two names that differ only in case.
    const names = this.used.map((scene) => nameOf(scene).toLowerCase());
    if (names.includes("")) throw new Error("give each scene a name");
    if (new Set(names).size < names.length) throw new Error("two scenes have the same name");
    return this.used;
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }
}
