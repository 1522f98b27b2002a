// Drawing the one region that a head looks at, or several with a name each.

import { box, button, element, make, say } from "./dom.js";
import { act, isIdle, state } from "./server.js";

/** @import { NamedRegion, Region } from "./server.js" */

/** A drag of fewer pixels than this, across or down, is a slip of the hand. */
const SMALLEST_DRAG = 6;

/** Whether the next drag adds a named region, though there are none yet. */
let wantsSeveral = false;

const hasSeveral = () => wantsSeveral || state.regions.length > 0;

/**
 * The named regions as they are. The one region that was there before them
 * becomes the first, with its labels.
 */
function keptRegions() {
	if (state.region) return [{ name: "1", region: state.region, was: "" }];
	return state.regions.map((named) => ({ ...named, was: named.name }));
}

/** @param {Region} region */
function addRegion(region) {
	const regions = keptRegions();
	let number = regions.length + 1;
	while (regions.some(({ name }) => name === String(number))) number += 1;
	act(
		{ regions: [...regions, { name: String(number), region }] },
		"Adding the region…",
	);
}

/** @param {NamedRegion} named */
function rowOf(named) {
	const input = make("input", {
		value: named.name,
		maxLength: 100,
		ariaLabel: "The region's name",
	});
	input.addEventListener("change", () => {
		const regions = keptRegions().map((kept) =>
			kept.was === named.name ? { ...kept, name: input.value.trim() } : kept,
		);
		act({ regions }, "Renaming the region…");
	});
	const remove = () => {
		const regions = keptRegions().filter(({ was }) => was !== named.name);
		if (isIdle()) act({ regions }, "Removing the region and its labels…");
	};
	return make("li", { className: "row" }, input, button("Remove", remove));
}

/**
 * The names that the list shows, so that it is not drawn anew under someone who
 * is typing one.
 */
let listed = "";

export function drawRegions() {
	if (state.regions.length > 0) wantsSeveral = false;
	const boxes = state.regions.map(({ name, region }) => box(region, name));
	if (state.region) boxes.push(box(state.region));
	element("#boxes").replaceChildren(...boxes);
	element("#picker").classList.toggle("one-region", !hasSeveral());
	element("#all").hidden = state.region === null;
	element("#several").hidden = hasSeveral();
	say(
		"#region-help",
		hasSeveral()
			? "Drag over each place that is to have an answer of its own."
			: "Drag over the part that matters.",
	);

	const names = JSON.stringify(state.regions.map(({ name }) => name));
	if (names !== listed)
		element("#regions").replaceChildren(...state.regions.map(rowOf));
	listed = names;
}

/**
 * The part of the picture between two points, from 0 to 1.
 * @param {number} from
 * @param {number} to
 */
function span(from, to) {
	const start = Math.max(0, Math.min(from, to));
	const end = Math.min(1, Math.max(from, to));
	return { start, length: end - start };
}

/** @param {PointerEvent} start */
function drag(start) {
	const picker = element("#picker");
	// A finger that crosses the picture is usually scrolling.
	if (start.pointerType === "touch" && !picker.classList.contains("drawing"))
		return;
	const { x, y, width, height } = picker.getBoundingClientRect();
	/** @type {(end: PointerEvent) => Region} */
	const regionTo = (end) => {
		const across = span((start.x - x) / width, (end.x - x) / width);
		const down = span((start.y - y) / height, (end.y - y) / height);
		return [across.start, down.start, across.length, down.length];
	};
	const others = hasSeveral() ? [...element("#boxes").children] : [];
	const stop = () => {
		picker.onpointermove = null;
		picker.onpointerup = null;
		picker.onpointercancel = null;
		drawRegions();
	};
	picker.setPointerCapture(start.pointerId);
	picker.onpointermove = (event) =>
		element("#boxes").replaceChildren(...others, box(regionTo(event)));
	picker.onpointercancel = stop;
	picker.onpointerup = (event) => {
		stop();
		const region = regionTo(event);
		if (Math.min(region[2] * width, region[3] * height) < SMALLEST_DRAG) return;
		if (hasSeveral()) addRegion(region);
		else act({ region }, "Grouping the frames by that region…");
	};
}

export function wireRegions() {
	element("#picker").addEventListener("pointerdown", drag);
	element("#all").addEventListener("click", () =>
		act({ region: null }, "Grouping the frames…"),
	);
	element("#several").addEventListener("click", () => {
		wantsSeveral = true;
		drawRegions();
	});
	element("#draw").addEventListener("click", () => {
		element("#draw").ariaPressed = String(
			element("#picker").classList.toggle("drawing"),
		);
	});
}
