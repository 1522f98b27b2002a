// Wires the page's controls to its parts. All of them work before anything has
// been downloaded.

import { Camera } from "./camera.js";
import { Choices } from "./choices.js";
import { Client } from "./client.js";
import { complain, find, onFiles, say } from "./dom.js";
import { dropped, kindOf, photoOf, wireSamples } from "./files.js";
import { Heads } from "./heads.js";
import { keepForOffline } from "./offline.js";
import { showDownload } from "./results.js";
import { Teacher } from "./teach.js";
import { Viewer } from "./viewer.js";

/** @param {Choices} choices */
function startClient(choices) {
	const select = find("#engine", HTMLSelectElement);
	const address = new URL(location.href);
	const client = new Client({
		progress: (progress) => showDownload("/worker", progress),
		// The visitor may have done nothing to cause this, so it scrolls nothing.
		leftGpu: (reason) =>
			say(
				"#engine-message",
				`Running on the CPU, since WebGPU is not available: ${reason}`,
			),
		started(useGpu, build) {
			say("#engine-name", useGpu ? "WebGPU" : "CPU (wasm SIMD)");
			keepForOffline(build, (state, isKept) => {
				say("#offline", state);
				document.body.toggleAttribute("data-kept", isKept);
			});
		},
	});
	/** @type {string | undefined} */ let engine;
	choices.addEventListener("change", () => {
		select.value =
			address.searchParams.get("engine") ?? choices.now.engine ?? "";
		select.value ||= "auto";
		if (select.value === engine) return;
		engine = select.value;
		complain("#engine-message");
		say("#engine-name", "Starting…");
		client.chooseEngine(engine);
	});
	select.addEventListener("change", () => {
		address.searchParams.set("engine", select.value);
		history.replaceState(null, "", address);
		choices.set("engine", select.value);
	});
	return client;
}

/** @param {Choices} choices */
function startCamera(choices) {
	const camera = new Camera(choices);
	find("#camera", HTMLElement).addEventListener("click", () => {
		if (choices.now.source === "camera") choices.set("source", undefined);
		else camera.start().catch((error) => complain("#message", error));
	});
	choices.addEventListener("change", () => {
		say(
			"#camera",
			choices.now.source === "camera" ? "Stop camera" : "Start camera",
		);
		// Whatever a scene's row says of the camera is out of date once that starts
		// again.
		if (choices.now.source === "camera")
			for (const row of document.querySelectorAll("#classes > li"))
				complain(".scene-message", undefined, row);
	});
	camera.addEventListener("lost", () =>
		complain("#message", "the camera was disconnected"),
	);
	return camera;
}

/** @param {{ choices: Choices, heads: Heads, teacher: Teacher }} parts */
function wireFiles({ choices, heads, teacher }) {
	const receive = async (/** @type {File[]} */ files) => {
		const [first] = files;
		const choose = choices.claim("source");
		if (!first) return;
		const kind = await kindOf(first);
		if (kind === "other") choose(photoOf(first));
		else await (kind === "lesson" ? teacher.open(first) : heads.open(files));
	};
	onFiles(
		find("#choose", HTMLButtonElement),
		find("#photo-file", HTMLInputElement),
		receive,
	);
	wireSamples((photo) => choices.set("source", photo));
	addEventListener("paste", (event) => {
		if (event.clipboardData?.files.length)
			receive([...event.clipboardData.files]);
	});
	addEventListener("dragover", (event) => {
		event.preventDefault();
		document.body.classList.add("dragging");
	});
	addEventListener("dragleave", () =>
		document.body.classList.remove("dragging"),
	);
	addEventListener("drop", (event) => {
		document.body.classList.remove("dragging");
		// A scene that is being taught has taken it.
		if (event.defaultPrevented) return;
		event.preventDefault();
		try {
			const { samples, files } = dropped(event);
			if (samples[0]) choices.set("source", samples[0]);
			else if (files.length > 0) receive(files);
			else
				throw new Error(
					"that is a folder; drop one photo here, or the folder on a scene that you are teaching",
				);
		} catch (error) {
			complain("#message", error);
		}
	});
}

if (document.documentElement.className !== "unsupported") {
	const choices = new Choices();
	// These two hear of a change first, so the viewer finds them ready.
	const client = startClient(choices);
	const camera = startCamera(choices);
	const parts = {
		choices,
		client,
		camera,
		heads: new Heads({ client, choices }),
	};
	new Viewer(parts);
	wireFiles({ ...parts, teacher: new Teacher(parts) });
	choices.restore();
}
