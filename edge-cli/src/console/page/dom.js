// Small helpers for the page. Users' text only ever goes in as text.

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

/** @param {string} selector */
export const element = (selector) => find(selector, HTMLElement);

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Partial<HTMLElementTagNameMap[K]>} properties
 * @param {(Node | string)[]} children
 */
export function make(tag, properties, ...children) {
	const made = document.createElement(tag);
	Object.assign(made, properties);
	made.append(...children);
	return made;
}

/**
 * @param {string} text
 * @param {() => void} onclick
 */
export const button = (text, onclick) =>
	make("button", { type: "button", onclick }, text);

/**
 * @param {string} src
 * @param {string} alt
 */
export const image = (src, alt) => make("img", { loading: "lazy", alt, src });

/**
 * Leaves equal text alone, so that a screen reader does not say it again.
 * @param {string} selector
 * @param {string} text
 */
export function say(selector, text) {
	const target = element(selector);
	if (target.textContent !== text) target.textContent = text;
}

/**
 * A rectangle to lay over a picture.
 * @param {import("./server.js").Region} region
 * @param {string} [text]
 */
export function box(region, text = "") {
	const [left, top, width, height] = region.map((share) => `${100 * share}%`);
	const made = make("div", { className: "box" }, text);
	Object.assign(made.style, { left, top, width, height });
	return made;
}

/** @param {number} number */
export const inWords = (number) => `${number} frame${number === 1 ? "" : "s"}`;

/** @param {number} share */
export const percent = (share) => `${Math.round(100 * share)}%`;
