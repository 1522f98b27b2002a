// The site's files: downloading them, and keeping them for a visit with no network.

/**
 * A gzipped file, named after its content. The page unpacks it, so that any static host sends it small.
 * @typedef {{ path: string, bytes: number }} Packed
 * @typedef {{ script: string, wasm: Packed }} Build
 * @typedef {object} Site What `edge-cli serve` writes to site.json.
 * @property {string[]} shell
 * @property {{ cpu: Build, gpu?: Build }} builds
 * @property {{ identity: string, pieces: Packed[] }[]} backbones Joined, the pieces are a `.backbone` file.
 * @property {{ name: string, file: Packed }[]} heads The default comes first.
 */

/** @param {string} path */
export const locate = (path) => new URL(path, import.meta.url).href;

/** There is none in some private windows, or over plain HTTP. */
const openCache = async () => globalThis.caches?.open(`hdf ${locate("./")}`).catch(() => undefined);

/** @returns {Promise<Site>} */
export async function readSite() {
  const response = await fetch(locate("site.json"), { cache: "no-cache" });
  if (!response.ok) throw new Error("there is no site.json here; serve this page with `edge-cli serve`");
  return response.json();
}

/** @param {BodyInit} packed */
function unpack(packed) {
  return new Response(new Response(packed).body?.pipeThrough(new DecompressionStream("gzip"))).arrayBuffer();
}

/**
 * @param {Packed} file
 * @param {(bytes: number) => void} onProgress
 */
async function download(file, onProgress) {
  const response = await fetch(locate(file.path));
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  let received = 0;
  const counter = new TransformStream({
    transform(/** @type {Uint8Array} */ chunk, output) {
      received += chunk.length;
      onProgress(received);
      output.enqueue(chunk);
    },
  });
  return new Response(response.body?.pipeThrough(counter)).arrayBuffer();
}

/**
 * @param {Packed} file
 * @param {(bytes: number) => void} [onProgress] Not called for a file that is cached.
 */
export async function load(file, onProgress = () => {}) {
  const cache = await openCache();
  const kept = await cache?.match(locate(file.path));
  if (kept) return new Uint8Array(await unpack(await kept.arrayBuffer()));
  try {
    const packed = await download(file, onProgress);
    // Unpacking checks it, so that a broken download is never kept.
    const bytes = new Uint8Array(await unpack(packed));
    await cache?.put(locate(file.path), new Response(packed)).catch(console.warn);
    return bytes;
  } catch (cause) {
    throw new Error("a download failed; check the connection and try again", { cause });
  }
}

/**
 * Loads files that several wholes may share, each of them once.
 * @param {Packed[][]} wholes
 * @param {(received: number, total: number) => void} onProgress
 */
export async function loadPieces(wholes, onProgress) {
  const files = [...new Map(wholes.flat().map((file) => [file.path, file])).values()];
  const total = files.reduce((sum, file) => sum + file.bytes, 0);
  /** @type {Map<string, Blob>} */ const loaded = new Map();
  let done = 0;
  for (const file of files) {
    loaded.set(file.path, new Blob([await load(file, (received) => onProgress(done + received, total))]));
    done += file.bytes;
  }
  return wholes.map((pieces) => new Blob(pieces.flatMap(({ path }) => loaded.get(path) ?? [])));
}

/**
 * Stores what a visit with this build needs, and drops the files of older sites.
 * @param {Site} site
 * @param {Build} build
 */
export async function keepForOffline(site, build) {
  const cache = await openCache();
  if (!cache || !navigator.serviceWorker) return false;
  const shell = ["./", "site.json", build.script, ...site.shell];
  await cache.addAll(shell.map((path) => new Request(locate(path), { cache: "no-cache" })));
  for (const head of site.heads) await load(head.file);

  const ofBuilds = Object.values(site.builds).flatMap(({ script, wasm }) => [script, wasm.path]);
  const ofModels = [...site.backbones.flatMap(({ pieces }) => pieces), ...site.heads.map(({ file }) => file)];
  const current = new Set([...shell, ...ofBuilds, ...ofModels.map(({ path }) => path)].map(locate));
  for (const request of await cache.keys()) if (!current.has(request.url)) await cache.delete(request);

  await navigator.serviceWorker.register(locate("service-worker.js"));
  await navigator.serviceWorker.ready;
  return true;
}
