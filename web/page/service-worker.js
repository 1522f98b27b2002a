// Answers from the cache when the network can't. assets.js decides what is kept there.

const scope = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));

/** @param {Request} request */
async function networkOrCache(request) {
  const response = await fetch(request, { cache: "no-cache" }).catch(() => Response.error());
  return response.ok ? response : ((await caches.match(request, { ignoreSearch: true })) ?? response);
}

scope.addEventListener("install", () => scope.skipWaiting());
scope.addEventListener("fetch", (event) => event.respondWith(networkOrCache(event.request)));
