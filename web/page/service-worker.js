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
		// A body can stall too.
		return response.ok ? new Response(await response.blob(), response) : kept;
	} catch {
		if (signal.aborted) hungAt = performance.now();
		return kept;
	}
}

scope.addEventListener("install", () => scope.skipWaiting());
scope.addEventListener("message", (event) =>
	event.waitUntil(scope.clients.claim()),
);
scope.addEventListener("fetch", (event) =>
	event.respondWith(networkOrCache(event.request)),
);
