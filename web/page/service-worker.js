// Answers from the cache when the network can't, or is slow to. offline.js
// decides what is kept there.

const scope = /** @type {ServiceWorkerGlobalScope} */ (
	/** @type {unknown} */ (self)
);

const PATIENCE_MS = 3000;
/** After one wait in vain, the rest of that visit's files do not wait. */
const RESPITE_MS = 30_000;
let hungAt = -Infinity;

/** @param {Request} request */
async function networkOrCache(request) {
	const kept = await caches.match(request, { ignoreSearch: true });
	if (!kept) return fetch(request);
	if (performance.now() < hungAt + RESPITE_MS) return kept;
	const signal = AbortSignal.timeout(PATIENCE_MS);
	try {
		const response = await fetch(request, { cache: "no-cache", signal });
		if (response.status >= 500) return kept;
		// A redirect or a refusal is the host's answer, such as a way to log in.
		if (!response.ok) return response;
		// A body can stall too.
		return new Response(await response.blob(), response);
	} catch {
		if (signal.aborted) hungAt = performance.now();
		return kept;
	}
}

/**
 * Another application may have taken this address, as is usual for a port on
 * localhost. It must not be answered with this one's files.
 */
async function retireIfReplaced() {
	const signal = AbortSignal.timeout(PATIENCE_MS);
	const answer = await fetch("site.json", { method: "HEAD", signal }).catch(
		() => undefined,
	);
	if (answer?.status !== 404) return;
	await scope.registration.unregister();
	await caches.delete(`hdf ${scope.registration.scope}`);
}

scope.addEventListener("install", () => scope.skipWaiting());
scope.addEventListener("message", (event) =>
	event.waitUntil(scope.clients.claim()),
);
scope.addEventListener("fetch", (event) => {
	event.respondWith(networkOrCache(event.request));
	if (event.request.mode === "navigate") event.waitUntil(retireIfReplaced());
});
