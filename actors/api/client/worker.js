// The page's side of the service worker: installing it, removing it, and the record they share.

import { TocsinError } from "./api.js";

const CACHE_PREFIX = "tocsin-";

function runs(registration, script) {
  const worker = registration.installing ?? registration.waiting ?? registration.active;
  return !worker || new URL(worker.scriptURL).pathname === script.pathname;
}

/** The registration whose scope is the script's folder, whatever script it runs. */
export async function findWorker(script) {
  const scope = new URL("./", script).href;
  const registration = await navigator.serviceWorker.getRegistration(scope);
  return registration?.scope === scope ? registration : undefined;
}

/** Resolves once the worker is active, which a subscription requires. */
export async function installWorker(script) {
  const existing = await findWorker(script);
  if (existing && !runs(existing, script)) {
    throw new TocsinError(
      "worker",
      `${script.pathname} would replace this site's service worker; ` +
        "load it from that worker with importScripts, and give Tocsin that worker's URL",
    );
  }
  const registration = await navigator.serviceWorker.register(script).catch((error) => {
    throw new TocsinError("worker", `could not register ${script.pathname}: ${error.message}`);
  });
  // Not serviceWorker.ready, which never resolves on a page outside the scope.
  const worker = registration.active ?? registration.waiting ?? registration.installing;
  while (!registration.active || registration.active.state === "activating") {
    if (!worker || worker.state === "redundant") {
      throw new TocsinError("worker", `${script.pathname} failed to install`);
    }
    await new Promise((resolve) => worker.addEventListener("statechange", resolve, { once: true }));
  }
  return registration;
}

/** Removes Tocsin's worker and caches, and leaves the application's others alone. */
export async function removeWorker(script) {
  for (const registration of await navigator.serviceWorker.getRegistrations()) {
    if (runs(registration, script)) await registration.unregister();
  }
  for (const name of await caches.keys()) {
    if (name.startsWith(CACHE_PREFIX)) await caches.delete(name);
  }
}

// IndexedDB, because a worker has no localStorage. sw.js reads the same store.
function withStore(mode, use) {
  return new Promise((resolve, reject) => {
    const opening = indexedDB.open("tocsin", 1);
    opening.onupgradeneeded = () => opening.result.createObjectStore("state");
    opening.onerror = () => reject(opening.error);
    opening.onsuccess = () => {
      const transaction = opening.result.transaction("state", mode);
      const request = use(transaction.objectStore("state"));
      transaction.oncomplete = () => resolve(request.result);
      transaction.onabort = () => reject(transaction.error);
      opening.result.close();
    };
  });
}

export const recall = (key) => withStore("readonly", (store) => store.get(key));
export const remember = (key, value) => withStore("readwrite", (store) => store.put(value, key));
export const forget = (key) => withStore("readwrite", (store) => store.delete(key));
