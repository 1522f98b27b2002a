// Everything that touches wasm. client.js sends one call at a time.

import { load, loadPieces, locate } from "./assets.js";

/**
 * @import * as Hdf from "./engine/cpu/hdf.js"
 * @import { Build, Site } from "./assets.js"
 * @typedef {Blob | ImageBitmap} Source A file, or a camera's frame.
 * @typedef {{ bytes: Uint8Array<ArrayBuffer>, backbones: File[] }} HeadFiles With any backbones that came with it.
 * @typedef {Hdf.Judged & { ms: number, photo?: ImageData, heat?: ImageData, slices?: ImageData[] }} Look
 * @typedef {{ what: string, received: number, total: number }} Progress
 * @typedef {"input" | "decoder" | "engine"} Fault After the last two, this worker is of no further use.
 * @typedef {{ result: unknown, leftGpu: boolean } | { progress: Progress } | { error: string, fault: Fault }} Reply
 */

const PREVIEW_SIDE = 960;
const THUMBNAIL_SIDE = 96;
/** The core's own limit, which holds for what the browser decodes too. */
const MOST_PIXELS = 250e6;

/** @type {typeof Hdf} */ let hdf;
/** @type {Site} */ let site;
/** @type {Hdf.Tagger} */ let tagger;
/** @type {Hdf.Head | undefined} */ let chosen;
/** The head whose recipe a taught one takes. @type {Hdf.Head | undefined} */ let template;
/** What a trap would be blamed on. @type {Fault} */ let suspect = "engine";
const held = new Set();

/** @param {Reply} message */
const reply = (message) => postMessage(message);

/** @param {string} what */
const progressOf = (what) => (/** @type {number} */ received, /** @type {number} */ total) =>
  reply({ progress: { what, received, total } });

/** @param {ImageBitmap} bitmap */
function fromBitmap(bitmap) {
  const { width, height } = bitmap;
  if (width * height > MOST_PIXELS)
    throw new Error(`too large: ${width}x${height} is over the limit of 250 megapixels`);
  const context = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
  if (!context) throw new Error("the picture is too large for this browser");
  context.fillStyle = "white";
  context.fillRect(0, 0, width, height);
  context.drawImage(bitmap, 0, 0);
  bitmap.close();
  return hdf.Picture.fromImageData(context.getImageData(0, 0, width, height));
}

/** @param {Source} source */
async function decode(source) {
  if (!(source instanceof Blob)) return fromBitmap(source);
  try {
    return hdf.Picture.decode(new Uint8Array(await source.arrayBuffer()));
  } catch (error) {
    if (!(error instanceof Error && error.name === "NotSupportedError")) throw error;
    return fromBitmap(await createImageBitmap(source).catch(() => Promise.reject(error)));
  }
}

/**
 * @template T
 * @param {Source} source
 * @param {(picture: Hdf.Picture) => Promise<T>} work
 */
async function withPicture(source, work) {
  suspect = "decoder";
  const picture = await decode(source);
  suspect = "engine";
  try {
    return await work(picture);
  } finally {
    picture.free();
  }
}

/** @param {Blob[]} files */
async function addBackbones(files) {
  for (const file of files) held.add(await tagger.addBackbone(new Uint8Array(await file.arrayBuffer())));
}

/** @param {Hdf.BackboneNeed} need */
function offered({ kind, identity }) {
  const found = site.backbones.filter((backbone) => backbone.identity === identity);
  if (found.length > 0) return found.map(({ pieces }) => pieces);
  throw new Error(
    `the head needs a ${kind} backbone that this site lacks (${identity.slice(0, 12)}). ` +
      `Open it together with the ${kind}.backbone that \`edge-cli export\` writes`,
  );
}

/**
 * Opens a head, and loads whatever backbones it needs.
 * @param {HeadFiles} files
 */
async function prepare({ bytes, backbones }) {
  const head = hdf.Head.fromBytes(bytes);
  if (!tagger.canRun(head)) await addBackbones(backbones);
  const lacking = head.backbones.filter(({ identity }) => !held.has(identity));
  await addBackbones(await loadPieces(lacking.flatMap(offered), progressOf("the backbones")));
  if (!tagger.canRun(head)) throw new Error("the head's backbone was imported with another input convention");
  await tagger.start();
  return head;
}

async function teachingHead() {
  const shipped = site.heads.find(({ name }) => name === "places100-fast");
  if (!shipped) throw new Error("this site has no head to teach from");
  template ??= await prepare({ bytes: await load(shipped.file), backbones: [] });
  return template;
}

const calls = {
  /** @param {{ site: Site, build: Build, useGpu: boolean }} options */
  async start(options) {
    site = options.site;
    hdf = await import(locate(options.build.script));
    const { wasm } = options.build;
    await hdf.default({ module_or_path: await load(wasm, (bytes) => progressOf("the engine")(bytes, wasm.bytes)) });
    tagger = options.useGpu ? await hdf.Tagger.webgpu() : hdf.Tagger.cpu();
  },

  /** @param {HeadFiles} files */
  async useHead(files) {
    const head = await prepare(files);
    chosen?.free();
    chosen = head;
    return { classes: head.labels.length, note: head.note };
  },

  /**
   * @param {{ source: Source, photo: boolean, heat: boolean, slices: boolean }} wanted
   * @returns {Promise<Look>}
   */
  async look(wanted) {
    const [head, start] = [chosen, performance.now()];
    if (!head) throw new Error("no head is loaded; choose one");
    return withPicture(wanted.source, async (picture) => ({
      ...(wanted.heat ? await tagger.explain(head, picture) : await tagger.judge(head, picture)),
      ms: performance.now() - start,
      photo: wanted.photo ? picture.preview(PREVIEW_SIDE) : undefined,
      slices: wanted.slices ? head.slices(picture) : undefined,
    }));
  },

  /** @param {Source} source */
  async study(source) {
    const head = await teachingHead();
    return withPicture(source, async (picture) => ({
      features: await tagger.features(head, picture),
      thumbnail: picture.preview(THUMBNAIL_SIDE),
    }));
  },

  /** @param {{ labels: string[], features: Float32Array[] }} examples */
  async train({ labels, features }) {
    const head = (await teachingHead()).retrain(labels, features);
    const trained = { bytes: head.toBytes(), accuracy: head.accuracy, cautions: head.cautions };
    head.free();
    return trained;
  },
};

/** @typedef {typeof calls} Calls */

/** @param {unknown} error */
function fail(error) {
  const text = error instanceof Error ? error.message : String(error);
  const broken = error instanceof WebAssembly.RuntimeError || text.startsWith("the GPU engine failed");
  reply({ error: text, fault: broken ? suspect : "input" });
}

addEventListener("message", (/** @type {MessageEvent<{ name: keyof Calls, argument: never }>} */ { data }) => {
  suspect = "engine";
  calls[data.name](data.argument).then((result) => reply({ result, leftGpu: tagger.gpuFailure !== undefined }), fail);
});
// A panic while Rust is awaiting leaves its promise unsettled.
addEventListener("unhandledrejection", (event) => reply({ error: String(event.reason), fault: "engine" }));
