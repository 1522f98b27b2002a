// Wires the page's controls and keys to its parts.

import { element, find, inWords, say } from "./dom.js";
import { choose, drawFrames, moveChosen, step } from "./frames.js";
import { drawRegions, wireRegions } from "./regions.js";
import { acceptSuggestions, drawResult, drawSuggestions } from "./result.js";
import { drawTimeline, followCamera } from "./sensor.js";
import { act, causeOf, events, state } from "./server.js";

function statusInWords() {
	const unlabelled = state.groups.flat().length;
	const labelled = state.labelled.length;
	if (unlabelled + labelled === 0) {
		return "There are no frames here yet. Gather some with: edge-cli watch SOURCE --collect DIR";
	}
	const advice = state.isOutOfDate ? " Train again to use your changes." : "";
	return `${inWords(labelled)} labelled, and ${unlabelled} to go.${advice}`;
}

function draw() {
	drawFrames();
	drawRegions();
	drawResult();
	drawSuggestions();
	drawTimeline();
	find("#undo", HTMLButtonElement).disabled = !state.canUndo;
	say("#status", statusInWords());
}

/** @param {KeyboardEvent} event */
function onKey(event) {
	const hasCommandKey = event.ctrlKey || event.metaKey;
	const isUndo = event.key.toLowerCase() === (hasCommandKey ? "z" : "u");
	const isForAnother =
		event.target instanceof HTMLInputElement ||
		find("#why", HTMLDialogElement).open;
	if (isForAnother || (!isUndo && (hasCommandKey || event.altKey))) return;
	const scene = state.scenes[Number(event.key) - 1];
	const places = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
	// A key that is held down may move the choice, but changes no more labels.
	if (event.repeat && !places) return;
	if (isUndo) act("undo", "Undoing…");
	else if (event.key === "Escape") choose(undefined);
	else if (event.key === "0" || scene) moveChosen(scene ?? null);
	else if (places) step(places);
	else return;
	event.preventDefault();
}

/**
 * By the second click of a double one, the first has changed what the button
 * under the pointer would do.
 * @param {MouseEvent} event
 */
function ignoreSecondClick(event) {
	const isOnAButton =
		event.target instanceof Element && event.target.closest("button");
	if (event.detail < 2 || !isOnAButton) return;
	event.preventDefault();
	event.stopPropagation();
}

events.addEventListener("change", draw);
addEventListener("click", ignoreSecondClick, { capture: true });
addEventListener("keydown", onKey);
wireRegions();
element("#refresh").addEventListener("click", () =>
	act("look", "Reading the frames…"),
);
element("#undo").addEventListener("click", () => act("undo", "Undoing…"));
element("#train").addEventListener("click", () => act("train", "Training…"));
element("#back").addEventListener("click", () => act("back", "Going back…"));
element("#accept").addEventListener("click", acceptSuggestions);

try {
	const hasFolder = await followCamera();
	document.body.classList.toggle("no-folder", !hasFolder);
	if (hasFolder) {
		// Grouping new frames takes the engine a while, so they are first shown as
		// they are.
		act("list", "Reading the frames…");
		act("look", "Grouping the frames…");
	}
} catch (error) {
	say("#error", causeOf(error));
}
