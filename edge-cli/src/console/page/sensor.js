// The running camera: its picture with each region's state, and the timeline of
// its changes.

import {
	box,
	button,
	element,
	find,
	image,
	make,
	percent,
	say,
} from "./dom.js";
import { act, address, ask, camera, causeOf, isIdle, state } from "./server.js";
import { showWhy } from "./why.js";

/**
 * @import { Region } from "./server.js"
 *
 * @typedef {object} Spot One thing that a sensor reports on.
 * @property {string | null} question
 * @property {string | null} name
 * @property {Region | null} region
 * @property {string | null} label
 * @property {string | null} reason
 * @property {number | null} score
 * @property {string | null} likeliest
 * @property {string | null} lastKnown
 * @property {boolean} canBeCorrected
 *
 * @typedef {object} Change
 * @property {string} frame
 * @property {number} time
 * @property {string | null} question
 * @property {string | null} region
 * @property {string} label
 * @property {string | null} reason
 * @property {number} score
 * @property {boolean} canBeCorrected
 *
 * @typedef {object} Status
 * @property {string[]} cameras
 * @property {boolean} isLive
 * @property {boolean} collects
 * @property {{ time: number, spots: Spot[] } | null} now
 * @property {Change[]} timeline
 */

const POLL_MS = 1000;
/** The timeline grows by this many changes at a time. */
const PAGE_OF_CHANGES = 12;

let wantedChanges = PAGE_OF_CHANGES;
/** @type {Change[]} */
let timeline = [];
/**
 * What the timeline shows, so that it is drawn again only when that changes.
 */
let drawnTimeline = "";
/**
 * Each spot's row, by its question and name. Rows are kept, so that a click on
 * one is never lost.
 * @type {Map<string, HTMLElement>}
 */
let rows = new Map();

/** @param {{ label: string | null, reason: string | null }} scene */
const sceneInWords = ({ label, reason }) =>
	reason ? `unknown (${reason})` : (label ?? "not settled yet");

/** @param {(string | null)[]} parts */
const joined = (...parts) => parts.filter(Boolean).join(", ");

/** @param {Spot} spot */
function spotInWords(spot) {
	const title = joined(spot.question, spot.name);
	const isState = !spot.reason && spot.likeliest === spot.label;
	const leader = isState ? "" : `${spot.likeliest} at `;
	const score = spot.score === null ? null : leader + percent(spot.score);
	const lastKnown =
		spot.reason && spot.lastKnown ? `last ${spot.lastKnown}` : null;
	const details = joined(score, lastKnown);
	return `${title ? `${title}: ` : ""}${sceneInWords(spot)}${details ? ` · ${details}` : ""}`;
}

/** @param {Spot[]} spots */
function drawStates(spots) {
	const oldRows = rows;
	rows = new Map();
	for (const spot of spots) {
		const key = JSON.stringify([spot.question, spot.name]);
		const why = button("Why?", () => showWhy({ region: spot.name }));
		why.hidden = !spot.canBeCorrected;
		const row =
			oldRows.get(key) ??
			make("li", { className: "row" }, make("span", {}), why);
		find("span", HTMLElement, row).textContent = spotInWords(spot);
		rows.set(key, row);
	}
	if (String([...rows.keys()]) !== String([...oldRows.keys()]))
		element("#states").replaceChildren(...rows.values());
}

/** @param {Status["now"]} now */
function drawNow(now) {
	const spots = now?.spots ?? [];
	const picture = find("#live-picture", HTMLImageElement);
	// A slow connection gets each picture whole before it is asked for the next.
	if (now && picture.complete)
		picture.src = address("whole", { version: now.time });
	element("#live").hidden = now === null;

	const labels = state.classes.map(({ label }) => label);
	const boxes = [];
	for (const spot of spots) {
		if (!spot.region) continue;
		const outline = box(spot.region);
		outline.title = spotInWords(spot);
		outline.dataset.scene = spot.reason
			? "unknown"
			: String(labels.indexOf(spot.label ?? "") % 2);
		boxes.push(outline);
	}
	element("#live-boxes").replaceChildren(...boxes);
	drawStates(spots);

	const counts = [...Map.groupBy(spots, sceneInWords)].map(
		([scene, alike]) => `${alike.length} ${scene}`,
	);
	if (now === null) say("#live-summary", "The camera gives no picture.");
	else if (spots.length === 0)
		say("#live-summary", "It is collecting frames. Name some, and train.");
	else say("#live-summary", spots.length > 1 ? counts.join(", ") : "");
}

/** @param {Change} change */
function changeCard(change) {
	const { frame, region } = change;
	const when = new Date(1000 * change.time).toLocaleString();
	const caption = `${when}\n${joined(change.question, region, sceneInWords(change), percent(change.score))}`;
	const card = make(
		"figure",
		{},
		image(address("thumbnail", { frame, region }), frame),
		make("figcaption", {}, caption),
	);
	if (!change.canBeCorrected) return card;

	const buttons = [];
	for (const { key, label } of state.classes) {
		if (label === change.label && !change.reason) continue;
		const correct = () =>
			isIdle() &&
			act(
				{ correct: { frame, region, label: key } },
				"Training with that correction…",
			);
		buttons.push(button(`No, it was ${label}`, correct));
	}
	card.append(
		make(
			"div",
			{ className: "row" },
			...buttons,
			button("Why?", () => showWhy({ frame, region })),
		),
	);
	return card;
}

export function drawTimeline() {
	const shown = JSON.stringify([timeline, state.classes]);
	// A new change would push another's button under the pointer, so it waits
	// until that has left.
	const isPointedAt =
		matchMedia("(hover: hover)").matches &&
		element("#changes").querySelector("button:hover");
	if (shown === drawnTimeline || isPointedAt) return;
	drawnTimeline = shown;
	element("#timeline").hidden = timeline.length === 0;
	element("#more").hidden = timeline.length < wantedChanges;
	element("#changes").replaceChildren(...timeline.map(changeCard));
}

/** @param {string[]} names */
function drawCameras(names) {
	const linkTo = (/** @type {string} */ name, /** @type {number} */ at) =>
		make("a", { href: `?camera=${at}` }, name);
	const others = names.map(linkTo).filter((_, at) => at !== camera);
	element("#cameras").replaceChildren(...others);
	say("#title", names[camera] ?? "");
	document.title = `${names[camera]} · edge-cli`;
}

async function update() {
	/** @type {Status} */
	const status = await ask(address("status", { changes: wantedChanges }));
	element("#now").hidden = !status.isLive;
	drawNow(status.now);
	timeline = status.timeline;
	drawTimeline();
	return status;
}

async function keepUpdating() {
	for (;;) {
		await new Promise((resolve) => setTimeout(resolve, POLL_MS));
		if (document.hidden) continue;
		await update().catch((error) =>
			say("#live-summary", `No news: ${causeOf(error)}.`),
		);
	}
}

/**
 * Shows the camera from now on, and returns whether it has a folder of frames.
 */
export async function followCamera() {
	element("#more").addEventListener("click", () => {
		wantedChanges *= 2;
	});
	const status = await update();
	drawCameras(status.cameras);
	keepUpdating();
	return status.collects;
}
