// Starting workers.

/** In the message of a worker's error, if its script could not be fetched. */
export const NOT_LOADED = "its script did not load";

/**
 * A worker from a blob is bound by the page's content security policy. One from
 * its own address would not be. It must be sent no second message until it has
 * answered the first.
 * @param {string} script
 */
export function startWorker(script) {
	// In Firefox, a static import here would pass the service worker by, and so
	// fail offline.
	const source = `
    const loaded = import(${JSON.stringify(new URL(script, import.meta.url))});
    addEventListener("message", (event) => {
      event.stopImmediatePropagation();
      const pass = () => dispatchEvent(new MessageEvent("message", { data: event.data }));
      loaded.then(pass, () => reportError(new Error("${NOT_LOADED}")));
    }, { once: true });`;
	return new Worker(
		URL.createObjectURL(new Blob([source], { type: "text/javascript" })),
		{ type: "module" },
	);
}

/**
 * Each holds its own weights. With the main worker, three take five views in
 * two turns.
 */
const MOST_HELPERS = 2;

/**
 * One for each spare core, with the port that the main worker reaches it by.
 */
export function startHelpers() {
	return Array.from(
		{ length: Math.min(MOST_HELPERS, navigator.hardwareConcurrency - 1) },
		() => {
			const worker = startWorker("helper.js");
			const { port1, port2 } = new MessageChannel();
			worker.postMessage(port1, [port1]);
			return { worker, port: port2 };
		},
	);
}
