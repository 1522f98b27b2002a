// A lesson as folders of pictures, which is how `edge-cli train` takes one.

import { nameOf } from "./lesson.js";

/** @import { Scene } from "./lesson.js" */

export const LESSON_NAME = "my-scenes";
const PICTURE_ENDING = /\.(jpe?g|jpe|jfif|png|webp|tiff?|bmp|gif|hei[cf]|hif|avif|jxl)$/i;
/** What some file system forbids, or would hide a file for. */
const SPECIAL = /^\.|\.$|[\p{Cc}/\\:*?"<>|]|%(?=[0-9A-F]{2})/gu;

/** @param {string} name */
const escaped = (name) =>
  name.replace(SPECIAL, (letter) => `%${letter.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0")}`);

/** @param {string} name */
const unescaped = (name) =>
  name.replace(/%([0-9A-F]{2})/g, (_, code) => String.fromCharCode(Number.parseInt(code, 16)));

/**
 * `wanted`, or else the first of `numbered(2)`, `numbered(3)` and so on that is free.
 * @param {string} wanted
 * @param {(number: number) => string} numbered
 * @param {(name: string) => boolean} isTaken
 */
export function firstFree(wanted, numbered, isTaken) {
  let name = wanted;
  for (let number = 2; isTaken(name); number += 1) name = numbered(number);
  return name;
}

/** @param {Scene[]} scenes */
export function toFolders(scenes) {
  const taken = new Set();
  const ofScene = (/** @type {Scene} */ scene) =>
    scene.examples.map(({ name, file }) => {
      const stem = `${LESSON_NAME}/${escaped(nameOf(scene))}/${escaped(name.replace(PICTURE_ENDING, ""))}`;
      const ending = (file.type === "image/jpeg" ? undefined : PICTURE_ENDING.exec(name)?.[0]) ?? ".jpg";
      const isTaken = (/** @type {string} */ path) => taken.has(path.toLowerCase());
      const path = firstFree(stem + ending, (number) => `${stem}-${number}${ending}`, isTaken);
      taken.add(path.toLowerCase());
      return { path, file };
    });
  return scenes.flatMap(ofScene);
}

/**
 * Each picture's scene is the folder that it is in.
 * @param {string[]} paths
 */
export function fromFolders(paths) {
  return paths.flatMap((path, index) => {
    const parts = path.normalize("NFC").split(/[/\\]/);
    const [name = "", scene] = parts.map(unescaped).reverse();
    const isHidden = parts.some((part) => /^\.[^.]/.test(part) || part === "__MACOSX");
    return scene?.trim() && !isHidden && isPictureName(name) ? [{ index, scene: scene.trim(), name }] : [];
  });
}

/** @param {string} name */
export const isPictureName = (name) => PICTURE_ENDING.test(name) && !name.startsWith("._");
