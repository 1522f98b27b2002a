// Small helpers for the page. Users' text only ever goes through textContent.

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} [parent]
 */
export function find(selector, type, parent = document) {
	const element = parent.querySelector(selector);
	if (!(element instanceof type))
		throw new Error(`the page has no ${selector}`);
	return element;
}

/** @param {string} selector Of a template that holds a list item. */
export function newRow(selector) {
	return find(
		"li",
		HTMLLIElement,
		document.importNode(find(selector, HTMLTemplateElement).content, true),
	);
}

/**
 * Leaves equal text alone, so that a screen reader does not say it again.
 * @param {string} selector
 * @param {string} text
 * @param {ParentNode} [parent]
 */
export function say(selector, text, parent) {
	const element = find(selector, HTMLElement, parent);
	if (element.textContent !== text) element.textContent = text;
}

/**
 * Shows a message beside its cause and brings that into view, or with no error
 * clears it.
 * @param {string} selector
 * @param {unknown} [error]
 * @param {ParentNode} [parent]
 */
export function complain(selector, error, parent) {
	say(selector, error ? describe(error) : "", parent);
	if (error)
		find(selector, HTMLElement, parent).scrollIntoView({ block: "nearest" });
}

/** @param {ImageData} image */
export function draw(image, canvas = document.createElement("canvas")) {
	canvas.width = image.width;
	canvas.height = image.height;
	canvas.getContext("2d")?.putImageData(image, 0, 0);
	return canvas;
}

/**
 * @param {HTMLButtonElement} button
 * @param {HTMLInputElement} input A hidden file input, which the button opens.
 * @param {(files: File[]) => void} receive
 */
export function onFiles(button, input, receive) {
	button.addEventListener("click", () => input.click());
	input.addEventListener("change", () => {
		const files = [...(input.files ?? [])];
		// So that choosing the same file again is a change too.
		input.value = "";
		if (files.length > 0) receive(files);
	});
}

/**
 * By the second click of a double one, something else has moved under the
 * pointer, and must not be removed too.
 * @param {HTMLElement} button
 * @param {() => void} listener
 */
export function onFirstClick(button, listener) {
	button.addEventListener("click", (event) => event.detail < 2 && listener());
}

/**
 * @param {unknown} error
 * @param {string} [subject] Such as a file's name.
 */
export function describe(error, subject) {
	const cause = error instanceof Error ? error.message : String(error);
	// The marks keep a name's own direction from reordering the sentence.
	return subject
		? `\u2068${subject}\u2069: ${cause}`
		: cause.charAt(0).toUpperCase() + cause.slice(1);
}

/** @param {number} share */
export const percent = (share) => `${(100 * share).toFixed(1)}%`;

/** @param {number} count */
export const pictures = (count) => `${count} picture${count === 1 ? "" : "s"}`;
