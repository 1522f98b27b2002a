// Runs edge-cli and Chromium as a user would, on loopback.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { extname, join, resolve } from "node:path";
import { chromium } from "playwright-core";

export const root = resolve(import.meta.dirname, "../..");
export const fixture = (name) => join(root, "tests/fixtures", name);
export const sample = (name) => join(root, "web/page/samples", name);

const program = process.env.EDGE_CLI ?? resolve(root, process.env.CARGO_TARGET_DIR ?? "target", "release/edge-cli");
const folder = mkdtempSync(join(tmpdir(), "browser-test-"));
export const scratch = (name) => join(folder, name);
process.on("exit", () => rmSync(folder, { recursive: true }));

const inHome = (home) => ({
  cwd: root,
  env: { ...process.env, EDGE_CLI_HOME: home, EDGE_CLI_SCENE_URL: "http://127.0.0.1:9" },
});

/** The JSON lines that a command prints. */
export function cli(...words) {
  const options = { ...inHome(scratch("home")), encoding: "utf8", stdio: "pipe" };
  const output = execFileSync(program, [...words, "--json", "--offline", "--device", "cpu"], options);
  return output.split("\n").filter(Boolean).map(JSON.parse);
}

/** Runs until the test ends. */
export function inBackground(t, words, command = program) {
  const child = spawn(command, words, inHome(scratch("home")));
  t.after(() => child.kill());
  return child;
}

export const serve = (t, ...words) => listen(t, "serve", ...words);

export async function listen(t, ...words) {
  const server = inBackground(t, [...words, "--port", "0", "--offline", "--device", "cpu"]);
  const stop = () => server.kill();
  const failed = once(server, "exit").then(() => [`edge-cli ended: ${server.stderr.read()}`]);
  const [line] = await Promise.race([once(server.stdout, "data"), failed]);
  return { url: new URL(line.toString()).href, stop };
}

/** A plain static host: no compression and no special headers. It records what it sends. */
export async function host(t, folders) {
  const types = { ".html": "text/html", ".js": "text/javascript", ".mjs": "text/javascript", ".css": "text/css" };
  const sent = [];
  const server = createServer((request, response) => {
    const path = new URL(request.url, "http://host").pathname.replace(/\/$/, "/index.html");
    const prefix = Object.keys(folders).find((prefix) => path.startsWith(prefix));
    const file = prefix && join(folders[prefix], path.slice(prefix.length));
    if (!file || !existsSync(file)) return response.writeHead(404).end();
    const bytes = readFileSync(file);
    sent.push({ path, bytes: bytes.length });
    response.writeHead(200, { "Content-Type": types[extname(file)] ?? "application/octet-stream" }).end(bytes);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = () => server.close().closeAllConnections();
  t.after(stop);
  return { url: `http://127.0.0.1:${server.address().port}`, sent, stop };
}

export const SOFTWARE_GPU = ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader"];

/** Flags for a camera that shows these photos in turn, for a second each. */
export function fakeCamera(...photos) {
  const inputs = photos.flatMap((photo) => ["-loop", "1", "-framerate", "10", "-t", "1", "-i", photo]);
  const scaled = photos.map((_, at) => `[${at}]scale=640:480,setsar=1,noise=alls=6:allf=t[v${at}];`).join("");
  const joined = `${scaled}${photos.map((_, at) => `[v${at}]`).join("")}concat=n=${photos.length}`;
  const clip = scratch("camera.y4m");
  execFileSync("ffmpeg", ["-v", "error", "-y", ...inputs, "-filter_complex", joined, "-pix_fmt", "yuv420p", clip]);
  return ["--use-fake-device-for-media-stream", `--use-file-for-fake-video-capture=${clip}`];
}

export async function visit(t, url, { flags = [], ...options } = {}) {
  const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  const args = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", ...flags];
  const browser = await chromium.launch({ executablePath, args });
  t.after(() => browser.close());
  const page = await (await browser.newContext(options)).newPage();
  page.setDefaultTimeout(180_000);
  await page.goto(url);
  return page;
}

export const ready = (page) => page.locator("#head-note:not(:empty)").waitFor();
export const settled = (page) => page.locator('#answer[aria-busy="false"] #tags li').first().waitFor();
export const says = (page, selector, text) => page.locator(selector, { hasText: text }).waitFor();

export async function shownTags(page) {
  const labels = await page.locator("#tags .label").allTextContents();
  const scores = await page.locator("#tags .score").allTextContents();
  return labels.map((label, at) => ({ label, score: Number.parseFloat(scores[at]) / 100 }));
}

export async function tag(page, photo) {
  await page.setInputFiles("#photo-file", photo);
  await says(page, "#source", photo.split("/").pop());
  await settled(page);
  return shownTags(page);
}

/** The largest gap between a shown score and the command line's, or Infinity if the top labels differ. */
export function gapToCli(shown, photo, ...words) {
  const [{ tags }] = cli("tag", photo, "--top", "100", ...words);
  if (shown[0].label !== tags[0].label) return Infinity;
  return Math.max(...shown.map(({ label, score }) => Math.abs(score - tags.find((tag) => tag.label === label).score)));
}

/** Trains a small head that tells the samples apart. */
export function trainHead(name, side, ...options) {
  for (const scene of ["pagoda", "mountains", "stream"]) {
    cli("slices", sample(`${scene}.jpg`), "--preset", "fast", "--side", "100", "-o", scratch(`${scene}.png`));
    cpSync(scratch(`${scene}.png`), scratch(`scenes/${scene}/square.png`));
    cpSync(sample(`${scene}.jpg`), scratch(`scenes/${scene}/whole.jpg`));
  }
  cli("train", scratch("scenes"), "-o", scratch(name), "--side", String(side), ...options);
  return scratch(name);
}
