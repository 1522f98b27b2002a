// Wires the page's controls to its parts.

import { keepForOffline, readSite } from "./assets.js";
import { Camera } from "./camera.js";
import { Client } from "./client.js";
import { describe, find, onFiles, say } from "./dom.js";
import { Heads, kindOf } from "./heads.js";
import { showDownload } from "./results.js";
import { Lesson } from "./teach.js";
import { Viewer } from "./viewer.js";

/** @import { Site } from "./assets.js" */

/** @param {unknown} error */
const complain = (error) => say("#message", describe(error));
const clearMessage = () => say("#message", "");

/** @param {Site} site */
function startClient(site) {
  return new Client(site, {
    progress: showDownload,
    leftGpu: (reason) => say("#message", `Running on the CPU, since WebGPU is not available: ${reason}.`),
    started(useGpu, build) {
      say("#engine-name", useGpu ? "WebGPU" : "CPU (wasm SIMD)");
      // With no network this fails, and what an earlier visit kept stays as it is.
      keepForOffline(site, build).then((kept) => document.body.toggleAttribute("data-kept", kept), console.warn);
    },
  });
}

/**
 * @param {Client} client
 * @param {Viewer} viewer
 */
function wireEngine(client, viewer) {
  const [select, address] = [find("#engine", HTMLSelectElement), new URL(location.href)];
  select.value = address.searchParams.get("engine") ?? "";
  select.value ||= "auto";
  client.chooseEngine(select.value);
  select.addEventListener("change", () => {
    address.searchParams.set("engine", select.value);
    history.replaceState(null, "", address);
    clearMessage();
    say("#engine-name", "Ready");
    client.chooseEngine(select.value);
    viewer.refresh();
  });
}

/**
 * @param {Camera} camera
 * @param {() => Promise<boolean>} ready
 */
function wireCamera(camera, ready) {
  find("#camera", HTMLElement).addEventListener("click", async () => {
    if (camera.isOn) return camera.stop();
    clearMessage();
    if (await ready()) camera.start().catch(complain);
  });
  camera.addEventListener("start", () => say("#camera", "Stop camera"));
  camera.addEventListener("stop", () => say("#camera", "Start camera"));
  camera.addEventListener("lost", () => complain("the camera was disconnected"));
}

/** @param {(files: File[]) => void} receive */
function wireFiles(receive) {
  onFiles(find("#choose", HTMLButtonElement), find("#photo-file", HTMLInputElement), receive);
  addEventListener("paste", (event) => {
    if (event.clipboardData?.files.length) receive([...event.clipboardData.files]);
  });
  addEventListener("dragover", (event) => {
    event.preventDefault();
    document.body.classList.add("dragging");
  });
  addEventListener("dragleave", () => document.body.classList.remove("dragging"));
  addEventListener("drop", (event) => {
    document.body.classList.remove("dragging");
    // A scene that is being taught has taken it.
    if (event.defaultPrevented) return;
    event.preventDefault();
    if (event.dataTransfer?.files.length) receive([...event.dataTransfer.files]);
    else complain("that is a link and not a file; save the picture, or copy and paste it");
  });
  for (const button of document.querySelectorAll("#samples button")) {
    const { src } = find("img", HTMLImageElement, button);
    const fetchSample = async () => new File([await (await fetch(src)).blob()], src.slice(src.lastIndexOf("/") + 1));
    button.addEventListener("click", () => fetchSample().then((photo) => receive([photo]), complain));
  }
}

/** @param {Site} site */
function start(site) {
  const [client, camera] = [startClient(site), new Camera()];
  const viewer = new Viewer(client, camera);
  const heads = new Heads(site, client, () => viewer.refresh());
  new Lesson(client, camera, heads);
  wireEngine(client, viewer);

  let loaded = heads.useSelected();
  // If the first download failed, the next thing that the visitor does tries it again.
  const ready = () => {
    loaded = loaded.then((done) => done || heads.useSelected());
    return loaded;
  };
  wireCamera(camera, ready);
  onFiles(find("#open-head", HTMLButtonElement), find("#head-files", HTMLInputElement), async (files) => {
    clearMessage();
    await loaded;
    heads.open(files);
  });
  wireFiles(async (files) => {
    const [first] = files;
    clearMessage();
    if (!first || !(await ready())) return;
    if ((await kindOf(first)) === "other") viewer.open(first);
    else heads.open(files);
  });
}

readSite().then(start).catch(complain);
