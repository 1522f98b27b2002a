// Why the head answers as it does: its heat map, and the taught frames that are
// most like the picture.

import { element, find, image, make, percent, say } from "./dom.js";
import { address, ask, causeOf, thumbnailOf } from "./server.js";

/**
 * @import { Labelled, Subject } from "./server.js"
 * @typedef {{ best: { label: string, score: number }, doubt: string | null,
 * alike: Labelled[] }} Explanation
 */

/**
 * Counts the questions, so that a slow answer to an earlier one is not shown.
 */
let asked = 0;

/** @param {Labelled} taught */
const card = ({ name, label }) =>
	make(
		"figure",
		{},
		image(thumbnailOf(name), name),
		make("figcaption", {}, label),
	);

/** @param {Subject} subject */
export async function showWhy(subject) {
	asked += 1;
	const turn = asked;
	const query = { ...subject, version: Date.now() };
	say("#why-answer", "Looking…");
	element("#why-alike").replaceChildren();
	find("#why-picture", HTMLImageElement).src = address("thumbnail", query);
	find("#why-heat", HTMLImageElement).src = address("heat", query);
	find("#why", HTMLDialogElement).showModal();
	try {
		/** @type {Explanation} */
		const { best, doubt, alike } = await ask(address("why", query));
		if (turn !== asked) return;
		const caveat = doubt ? `, but the picture is ${doubt}` : "";
		say(
			"#why-answer",
			`The head now says ${best.label}, at ${percent(best.score)}${caveat}`,
		);
		element("#why-alike").replaceChildren(...alike.map(card));
	} catch (error) {
		if (turn === asked)
			say("#why-answer", `There is no answer: ${causeOf(error)}`);
	}
}
