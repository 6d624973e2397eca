// Tocsin's service worker. Serve it from the application's origin, or load it into the
// application's own worker with importScripts. Options come from the worker's query string
// (/sw.js?fallback=/home), or from `self.TOCSIN = {fallback: "/home"}` set before the import.

(() => {
  "use strict";

  // PNG, because browsers show no SVG in a notification: a bell on blue, and its silhouette.
  const ICON =
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAIAAAACAAgMAAAC+UIlYAAAADFBMVEVDU9mCjObAxvL///9HZ52wAAABQUlEQVR42u2WO47CQAyGTcJTFKRIDzfgChyBggPQU3AFjkC1l9hDkI6WI2y7giIFQiCh/BQoZDyehwISAmn+JpPJF48dzzgmCgoK+gA1Jh5gfPYAm8KzAqCtEWkAkRuQimpGuQD+Xc/bALB2AEsAuLCpmDm0JSKKG5nNwBAAgKM1ivn90nN8xrtsCeuUwM4CDEogt/gwKgddCzAtBy2evodgmo2M7KQGYIqSxalYaFbD5Lkd5bWQGNnXN+17lwjAFwHKkb0+t2HMgFrHq5NVOAuQrQjFKpAZfFDLSlVsFCBVgdQAzFWgZ6ga0P8smgXtm69EEH0w5eLFlPNNASQ+IOfAVQAHDhyEqdMvA37e2S/wuxkR7TM7HvO9IFMAIqKs3rngPhDElMyyu0cZA+4upw/8uV3aFJ5GqjUNzWZQ0CfoBgA5lM65Y68uAAAAAElFTkSuQmCC";
  const BADGE =
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAEgAAABIAgMAAAAog1vUAAAADFBMVEX////////////////1pQ5zAAAABHRSTlMAVar/oA4xLwAAAOpJREFUeNrtlLENwjAQRT8mQCSaFKEmm5At2IGGEViBERiAgg3ICIzAAJRIgBT8KWzHZxtFdGlwFb+z/337zgEGG/NrglZtgs46QaT7UqmqQ1NgH0ZGZ1LXoQWSDG3sSPId7CNJUu6cGXQRaGnQXZioTCSXpzGrdKJu9RUAjFysjhPalAoAMhcr+lDhUNZ3X7+t+qPvSFZW1LarrO+dsUeN1RLdUVlUelRaVHmUxwm7lIoM9BUwkRYLQAFteiDK+ck04MY3H9e/PmnXuYsaPCJ+Vzq9QkaoSdEVeEboBtwi9AAOsZvta7if2wcqio3c/uc+FwAAAABJRU5ErkJggg==";

  const query = new URLSearchParams(location.search);
  const options = {
    fallback: "/dashboard",
    icon: ICON,
    badge: BADGE,
    offline: null,
    ...Object.fromEntries(query),
    assets: query.getAll("asset"),
    ...self.TOCSIN,
  };
  const absolute = (url) => new URL(url, location.origin).href;

  // Showing and opening

  /** Judged after parsing, which is what sees through `//host`, `/\host` and the like. */
  function isOwn(url) {
    try {
      // Stricter than comparing origins, which blob: URLs and user names would pass.
      return url.trim() !== "" && absolute(url).startsWith(`${location.origin}/`);
    } catch {
      return false; // It is no URL. Older iOS has no URL.canParse to ask.
    }
  }

  const ownUrl = (url) => absolute(isOwn(url) ? url : options.fallback);

  /** A worker that sets `self.TOCSIN` is the application's own, and may have other senders. */
  const isOurs = ({ tag }) => !self.TOCSIN || String(tag).startsWith("tocsin-");

  function messageOf(event) {
    try {
      const message = event.data.json();
      return message.notification && isOurs(message.notification) ? message : null;
    } catch {
      return null;
    }
  }

  function show({ notification, receipt }) {
    const { title, body, tag, data, navigate, image, actions = [] } = notification;
    // `navigate` is the same link as the daemon resolved it, under the path of app_url.
    const url = ownUrl(isOwn(data?.url) && isOwn(navigate) ? navigate : data?.url);
    const links = Object.fromEntries(actions.map((each) => [each.action, ownUrl(each.navigate)]));
    return self.registration.showNotification(title || location.hostname, {
      body: body ?? "",
      tag,
      icon: options.icon,
      badge: options.badge,
      image,
      actions: actions.map(({ action, title }) => ({ action, title })),
      data: { ...data, url, tocsin: { receipt, links } },
    });
  }

  async function showCount(unread) {
    // From here on, pages keep the badge right as rows are read.
    await withStore("readwrite", (store) => store.put(true, "badged"));
    // It is refused where the site is not installed.
    await navigator.setAppBadge?.(unread).catch(() => {});
  }

  self.addEventListener("push", (event) => {
    const message = messageOf(event);
    if (!message) return; // Another sender's, for the application's own listener.
    event.waitUntil(show(message));
    if ("app_badge" in message) event.waitUntil(showCount(message.app_badge));
  });

  const windows = () => clients.matchAll({ type: "window", includeUncontrolled: true });

  async function open(url) {
    const pages = (await windows()).filter((page) => page.frameType !== "nested");
    const page = pages.find((candidate) => candidate.url === url) ?? pages[0];
    try {
      // Focus first: the right to do so lapses soon after the click.
      await page?.focus();
      if (page && page.url !== url) await page.navigate(url);
      if (page) return;
    } catch {
      // The window has just closed, or this worker does not control it and may not steer it.
    }
    await clients.openWindow(url);
  }

  /** A receipt marks its own row read, and needs no token. */
  async function markRead(receipt) {
    const owner = receipt && (await readOwner());
    if (!owner) return;
    const url = new URL(`v1/receipts/${encodeURIComponent(receipt)}`, owner.server);
    await fetch(url, { method: "POST", mode: "no-cors", credentials: "omit" });
  }

  self.addEventListener("notificationclick", (event) => {
    if (!isOurs(event.notification)) return;
    const { url, tocsin } = event.notification.data ?? {};
    event.notification.close();
    event.waitUntil(open(ownUrl(tocsin?.links[event.action] ?? url)));
    event.waitUntil(markRead(tocsin?.receipt));
  });

  // The subscription

  /** The page's record (worker.js), of which "owner" is who enabled push here. */
  function withStore(mode, use) {
    return new Promise((resolve, reject) => {
      const opening = indexedDB.open("tocsin", 1);
      opening.onupgradeneeded = () => opening.result.createObjectStore("state");
      opening.onerror = () => reject(opening.error);
      opening.onsuccess = () => {
        const request = use(opening.result.transaction("state", mode).objectStore("state"));
        request.onsuccess = () => resolve(request.result);
        request.onerror = () => reject(request.error);
        opening.result.close();
      };
    });
  }

  const readOwner = () => withStore("readonly", (store) => store.get("owner"));

  async function tokenFor({ user, tokenUrl }, signal) {
    const response = await fetch(tokenUrl, { cache: "no-store", signal });
    if (!response.ok) return null;
    const text = (await response.text()).trim();
    const token = text.startsWith("{") ? JSON.parse(text).token : text;
    const claims = atob(token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"));
    const bytes = Uint8Array.from(claims, (character) => character.charCodeAt(0));
    // The session behind the URL may be somebody else's by now.
    return String(JSON.parse(new TextDecoder().decode(bytes)).sub) === user ? token : null;
  }

  async function resubscribe() {
    const owner = await readOwner();
    const signal = AbortSignal.timeout(30_000);
    const token = owner?.tokenUrl && (await tokenFor(owner, signal));
    if (!token) return;
    const subscription = await self.registration.pushManager.subscribe({
      userVisibleOnly: true,
      applicationServerKey: owner.key,
    });
    await fetch(new URL("v1/me/devices", owner.server), {
      method: "PUT",
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
      body: JSON.stringify({ ...subscription.toJSON(), ...owner.device }),
      signal,
    });
  }

  self.addEventListener("pushsubscriptionchange", (event) => {
    // An open page can get a token however the application supplies them. Without one, the
    // worker needs a token URL; failing that too, the next visit reconciles.
    const tellPages = async () => {
      for (const page of await windows()) page.postMessage("tocsin:reconcile");
    };
    event.waitUntil(navigator.locks.request("tocsin:push", resubscribe).finally(tellPages));
  });

  /** For a page that could not load the client. The daemon learns of it at its next push. */
  async function logOut() {
    new BroadcastChannel("tocsin:logout").postMessage(null);
    await withStore("readwrite", (store) => store.delete("owner"));
    await (await self.registration.pushManager.getSubscription())?.unsubscribe();
    if (await withStore("readonly", (store) => store.get("badged"))) await showCount(0);
    for (const shown of await self.registration.getNotifications()) if (isOurs(shown)) shown.close();
  }

  self.addEventListener("message", (event) => {
    if (event.data === "tocsin:logout") event.waitUntil(navigator.locks.request("tocsin:push", logOut));
  });

  // Working offline

  const CACHE = "tocsin-offline";
  const kept = [options.offline, ...options.assets].filter(Boolean).map(absolute);

  async function keep(url, response) {
    // A copy, since a response that came through a redirect cannot answer a navigation.
    if (response.ok) await (await caches.open(CACHE)).put(url, new Response(response.body, response));
  }

  async function dropUnlisted() {
    if (!kept.length) return caches.delete(CACHE);
    const cache = await caches.open(CACHE);
    for (const { url } of await cache.keys()) if (!kept.includes(url)) await cache.delete(url);
  }

  /** The network comes first, so that nobody is served a stale file while online. */
  async function answer(event) {
    const { request } = event;
    const listed = kept.includes(request.url);
    try {
      const response = await fetch(request);
      if (listed) event.waitUntil(keep(request.url, response.clone()));
      return response;
    } catch {
      const url = listed ? request.url : absolute(options.offline);
      return (await caches.match(url, { cacheName: CACHE, ignoreVary: true })) ?? Response.error();
    }
  }

  // When imported into the application's worker, taking over pages is that worker's decision.
  const standsAlone = self.TOCSIN === undefined;

  self.addEventListener("install", (event) => {
    // A file that is missing must not cost the user their pushes.
    const fetching = kept.map(async (url) => keep(url, await fetch(url, { cache: "reload" })));
    event.waitUntil(Promise.allSettled(fetching));
    if (standsAlone) self.skipWaiting();
  });

  self.addEventListener("activate", (event) => {
    event.waitUntil(Promise.all([dropUnlisted(), standsAlone && clients.claim()]));
  });

  // Any fetch listener slows every navigation, so there is none unless it has work to do.
  if (kept.length) {
    self.addEventListener("fetch", (event) => {
      const { method, mode, url } = event.request;
      const isOurs = kept.includes(url) || (mode === "navigate" && options.offline);
      if (method === "GET" && isOurs) event.respondWith(answer(event));
    });
  }
})();
