// What came of training, and the frames that would teach the head most.

import { button, element, image, make, say } from "./dom.js";
import {
	act,
	address,
	headVersion,
	isIdle,
	moveIfIdle,
	state,
	thumbnailOf,
} from "./server.js";

/** @import { Labelled, Result, State } from "./server.js" */

/**
 * The result in hand, with the scenes as they were when it came. A scene that
 * is renamed later keeps its place.
 * @type {{ result: Result, scenes: State["scenes"] } | undefined}
 */
let trained;

/** @param {string} name */
const isLabelled = (name) => state.labelled.some(([own]) => own === name);

/**
 * @param {Labelled} suspect
 * @param {string} takenFor
 */
function suspectCard({ name, label }, takenFor) {
	return make(
		"figure",
		{},
		image(thumbnailOf(name), name),
		image(address("heat", { name, version: headVersion }), "Its heat map"),
		make("figcaption", {}, `Labelled ${label}`),
		button(`It is ${takenFor}`, () => moveIfIdle([name], takenFor)),
	);
}

/** @param {string} name */
function leftOutCard(name) {
	const setAside = () =>
		isIdle() && act({ aside: [name] }, "Setting it aside…");
	return make(
		"figure",
		{},
		image(thumbnailOf(name), ""),
		make("figcaption", {}, name),
		button("Set aside", setAside),
	);
}

export function drawResult() {
	const { result } = state;
	element("#result").hidden = result === null;
	if (result === null) return;
	if (trained?.result !== result) trained = { result, scenes: state.scenes };

	const counts = result.views
		.map(([label, number]) => `${label} ${number}`)
		.join(", ");
	say("#headline", result.headline);
	say("#before", result.before ? `The head before: ${result.before}.` : "");
	say("#cautions", result.cautions.map((caution) => `${caution}.`).join(" "));
	say(
		"#views",
		`Distinct views: ${counts}. The head is ${result.head}, which a camera that collects here takes up by itself.`,
	);
	element("#back").hidden = !state.canGoBack;

	const suspects = [];
	for (const suspect of result.suspects) {
		const takenFor = state.scenes[trained.scenes.indexOf(suspect.takenFor)];
		if (takenFor && isLabelled(suspect.name))
			suspects.push(suspectCard(suspect, takenFor));
	}
	element("#suspects").replaceChildren(...suspects);
	element("#suspects-title").hidden = suspects.length === 0;
	const leftOut = result.leftOut.filter(isLabelled).map(leftOutCard);
	element("#left-out").replaceChildren(...leftOut);
	element("#left-out-title").hidden = leftOut.length === 0;
}

/**
 * The user's corrections of the guesses, by frame. With `null`, a frame is left
 * with no label.
 * @type {Map<string, string | null>}
 */
const corrections = new Map();

/** @param {Labelled} guess */
const labelOf = ({ name, label }) =>
	corrections.has(name) ? corrections.get(name) : label;

/** @param {Labelled} guess */
function guessCard(guess) {
	const choices = [...state.classes, { key: null, label: "Not sure" }];
	const buttons = choices.map(({ key, label }) => {
		const choice = button(label, () => {
			corrections.set(guess.name, key);
			for (const other of buttons) other.ariaPressed = String(other === choice);
		});
		choice.ariaPressed = String(key === labelOf(guess));
		return choice;
	});
	return make(
		"figure",
		{},
		image(thumbnailOf(guess.name), guess.name),
		make("div", { className: "row" }, ...buttons),
	);
}

export function drawSuggestions() {
	element("#suggestions").hidden = state.suggestions.length === 0;
	element("#guesses").replaceChildren(...state.suggestions.map(guessCard));
}

export function acceptSuggestions() {
	if (!isIdle()) return;
	for (const [label, guesses] of Map.groupBy(state.suggestions, labelOf)) {
		if (label)
			act(
				{ move: { names: guesses.map(({ name }) => name), label } },
				"Moving…",
			);
	}
}
