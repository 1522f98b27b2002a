// Each action goes to the server, and the page is drawn anew from the state
// that comes back.

import { element, say } from "./dom.js";

/**
 * @typedef {[left: number, top: number, width: number, height: number]} Region
 * @typedef {{ name: string, region: Region }} NamedRegion
 * @typedef {{ name: string, label: string }} Labelled
 *
 * @typedef {object} Result What came of training.
 * @property {string} head
 * @property {string} headline
 * @property {string | null} before The headline of the head that it replaced.
 * @property {[string, number][]} views
 * @property {string[]} cautions
 * @property {(Labelled & { takenFor: string })[]} suspects
 * @property {string[]} leftOut
 *
 * @typedef {object} State
 * @property {string[][]} groups
 * @property {[string, string][]} labelled
 * @property {(string | null)[]} scenes
 * @property {Region | null} region
 * @property {NamedRegion[]} regions
 * @property {Labelled[]} suggestions
 * @property {{ key: string, label: string }[]} classes The head's.
 * @property {boolean} isOutOfDate
 * @property {boolean} canUndo
 * @property {boolean} canGoBack
 * @property {Result | null} result
 *
 * @typedef {{ move: { names: string[], label: string | null } }} Move
 * @typedef {{ regions: (NamedRegion & { was?: string })[] }} NameRegions
 * @typedef {{ correct: { frame: string, region: string | null, label: string }
 * }} Correct
 * @typedef {Move | NameRegions | Correct | { aside: string[] } | { region:
 * Region | null }} Change
 * @typedef {"list" | "look" | "undo" | "train" | "back" | Change} Action
 *
 * @typedef {{ name?: string, frame?: string, region?: string | null }} Subject
 * With none of these, the live picture.
 */

export const camera = Number(
	new URLSearchParams(location.search).get("camera"),
);

/** Fires `change` when there is a new state to draw. */
export const events = new EventTarget();

/** @type {State} */
export let state = {
	groups: [],
	labelled: [],
	scenes: [],
	region: null,
	regions: [],
	suggestions: [],
	classes: [],
	isOutOfDate: false,
	canUndo: false,
	canGoBack: false,
	result: null,
};

/**
 * Counts the heads that this page has seen, so that each gets heat maps of its
 * own.
 */
export let headVersion = 0;
let queue = Promise.resolve();
/** The actions that have been asked for, and are not yet shown. */
let pending = 0;

/**
 * @param {string} route
 * @param {Record<string, unknown>} [query]
 */
export function address(route, query = {}) {
	const parameters = new URLSearchParams({ camera: String(camera) });
	for (const [name, value] of Object.entries(query)) {
		if (value !== null && value !== undefined)
			parameters.set(name, String(value));
	}
	return `${route}?${parameters}`;
}

/**
 * A changed region makes a new address, so that the browser asks for the
 * picture again.
 * @param {string} name
 */
export function thumbnailOf(name) {
	const own = state.regions.find((named) => name.endsWith(`#${named.name}`));
	return address("thumbnail", { name, version: own?.region ?? state.region });
}

/**
 * @param {string} url
 * @param {RequestInit} [options]
 */
export async function ask(url, options) {
	const reply = await fetch(url, options).catch(() => undefined);
	if (!reply) throw new Error("edge-cli has stopped");
	const answer = await reply.json();
	if (!reply.ok) throw new Error(answer.error);
	return answer;
}

/** @param {unknown} error */
export const causeOf = (error) =>
	error instanceof Error ? error.message : String(error);

/**
 * Actions are done one at a time, in the order that they were asked for.
 * @param {Action} action
 * @param {string} doing
 */
export function act(action, doing) {
	if (pending === 0) say("#error", "");
	pending += 1;
	document.body.ariaBusy = "true";
	queue = queue.then(async () => {
		say("#status", doing);
		const hasTrained = await send(action);
		events.dispatchEvent(new Event("change"));
		pending -= 1;
		document.body.ariaBusy = String(pending > 0);
		if (hasTrained) element("#result").scrollIntoView();
	});
}

/**
 * Returns whether that trained a head.
 * @param {Action} action
 */
async function send(action) {
	try {
		/** @type {State} */
		const next = await ask(address("act"), {
			method: "POST",
			body: JSON.stringify(action),
		});
		const hasNewHead = next.result !== null || action === "back";
		state = { ...next, result: hasNewHead ? next.result : state.result };
		if (hasNewHead) headVersion += 1;
		return next.result !== null;
	} catch (error) {
		say("#error", `Not done: ${causeOf(error)}`);
		return false;
	}
}

/**
 * A button may stand for other frames once the pending actions are shown, and
 * so must wait for those.
 */
export const isIdle = () => pending === 0;

/**
 * @param {string[]} names
 * @param {string} label
 */
export function moveIfIdle(names, label) {
	if (isIdle()) act({ move: { names, label } }, "Moving…");
}
