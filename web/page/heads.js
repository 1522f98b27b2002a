// The list of heads: the site's, and those opened or taught here.

import { load } from "./assets.js";
import { checkSize } from "./client.js";
import { describe, find, say } from "./dom.js";

/**
 * @import { Site } from "./assets.js"
 * @import { Client } from "./client.js"
 * @import { HeadFiles } from "./worker.js"
 */

/** @param {File} file */
export async function kindOf(file) {
  // A folder can be dropped too, and it cannot be read.
  const magic = await file
    .slice(0, 7)
    .text()
    .catch(() => "");
  if (magic === "HDFBONE") return "backbone";
  return magic === "HDFHEAD" || file.name.endsWith(".head") ? "head" : "other";
}

export class Heads {
  #select = find("#heads", HTMLSelectElement);
  /** @type {Map<string, () => Promise<HeadFiles>>} */ #sources = new Map();
  #current = "";
  #client;
  #onChange;

  /**
   * @param {Site} site
   * @param {Client} client
   * @param {() => void} onChange
   */
  constructor(site, client, onChange) {
    this.#client = client;
    this.#onChange = onChange;
    for (const { name, file } of site.heads) this.#list(name, async () => ({ bytes: await load(file), backbones: [] }));
    this.#select.disabled = false;
    this.#select.addEventListener("change", () => this.useSelected());
  }

  /** @returns {Promise<boolean>} Whether it loaded. If not, the page says why. */
  async useSelected() {
    const name = this.#select.value;
    try {
      const files = await this.#sources.get(name)?.();
      if (files) await this.#use(name, files);
      return true;
    } catch (error) {
      if (this.#current) this.#select.value = this.#current;
      say("#message", describe(error, name));
      return false;
    }
  }

  /**
   * Switches to a head, and lists it.
   * @param {string} name
   * @param {HeadFiles} files
   */
  async add(name, files) {
    await this.#use(name, files);
    this.#list(name, async () => files);
    this.#select.value = name;
  }

  /** @param {File[]} files One head, and any backbones that it needs. */
  async open(files) {
    const kinds = await Promise.all(files.map(kindOf));
    const backbones = files.filter((_, at) => kinds[at] === "backbone");
    const head = files[kinds.indexOf("head")] ?? files[kinds.indexOf("other")];
    try {
      if (!head) throw new Error("open a backbone together with the .head that needs it");
      [head, ...backbones].forEach(checkSize);
      await this.add(head.name, { bytes: new Uint8Array(await head.arrayBuffer()), backbones });
    } catch (error) {
      say("#message", describe(error, head?.name));
    }
  }

  /**
   * @param {string} name
   * @param {() => Promise<HeadFiles>} source
   */
  #list(name, source) {
    if (!this.#sources.has(name)) this.#select.add(new Option(name, name));
    this.#sources.set(name, source);
  }

  /**
   * @param {string} name
   * @param {HeadFiles} files
   */
  async #use(name, files) {
    const { classes, note } = await this.#client.call("useHead", files);
    this.#current = name;
    say("#head-note", `It knows ${classes} scenes. ${note}`);
    this.#onChange();
  }
}
