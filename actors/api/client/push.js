// This browser's push subscription. It has one owner: the user who last chose to enable it.

import { TocsinError } from "./api.js";
import { findWorker, forget, installWorker, recall, remember, removeWorker } from "./worker.js";

// With its push service out of reach, a browser may leave subscribe() pending for good.
const SUBSCRIBE_TIMEOUT = 20_000;
// Once the browser has unsubscribed, a sign-out waits this long for the daemon to hear of it.
const REMOVAL_GRACE = 1_500;

const hasWorkers = () => isSecureContext && "serviceWorker" in navigator;
/** One change at a time, across every tab and the worker. */
const exclusively = (work) => navigator.locks.request("tocsin:push", work);

/** Only once a push has set it: otherwise the badge is the application's own. */
async function setBadge(count) {
  if (await recall("badged")) await navigator.setAppBadge?.(count).catch(() => {});
}

function usesKey(subscription, key) {
  return new Uint8Array(subscription.options.applicationServerKey ?? []).join() === key.join();
}

function subscribe(pushManager, applicationServerKey) {
  return new Promise((resolve, reject) => {
    const fail = (why) => reject(new TocsinError("push_service", `could not subscribe: ${why}`));
    const timer = setTimeout(fail, SUBSCRIBE_TIMEOUT, "the push service did not answer");
    pushManager
      .subscribe({ userVisibleOnly: true, applicationServerKey })
      .then(resolve, (error) => fail(error.message))
      .finally(() => clearTimeout(timer));
  });
}

export class Push {
  #api;
  #script;
  #development;
  #tokenUrl;
  #hasArrived = false;

  constructor(api, { serviceWorker, development, tokenUrl }) {
    this.#api = api;
    this.#script = serviceWorker ? new URL(serviceWorker, document.baseURI) : null;
    this.#development = development;
    this.#tokenUrl = tokenUrl ? new URL(tokenUrl, document.baseURI).href : null;
  }

  get supported() {
    const capable = hasWorkers() && "PushManager" in window && "Notification" in window;
    return capable && this.#script !== null && !this.#development;
  }

  async state() {
    if (!this.#script) return "unused";
    if (this.#development) return "development";
    if (!this.supported) return "unsupported";
    if (Notification.permission === "denied") return "denied";
    const subscribed = (await this.#isMine()) && (await this.#subscription());
    return subscribed ? "on" : "off";
  }

  async enable() {
    if (!this.supported) throw new TocsinError("unsupported", "Web Push is not available here");
    // Before anything else is awaited: browsers show the prompt only in answer to a click.
    const answer = await Notification.requestPermission();
    if (answer !== "granted") {
      const error = new TocsinError("denied", "the user did not allow notifications");
      throw Object.assign(error, { dismissed: answer === "default" });
    }
    await exclusively(async () => {
      const user = await this.#api.user();
      // A new endpoint, so that pushes already on their way to the last owner never arrive.
      if ((await recall("owner")) && !(await this.#isMine())) await this.#unsubscribe();
      try {
        await this.#register(user, await installWorker(this.#script));
      } catch (error) {
        // The daemon may have the device even so, while the user is told that it failed.
        if (await this.#isMine()) await this.#unsubscribe();
        throw error;
      }
    });
  }

  /** Ends this user's pushes here. Either half is enough, so it fails only if both do. */
  async leave() {
    if (!this.supported) return;
    await exclusively(async () => {
      // With the session gone there is no telling whose they are, and stopping is the safe side.
      if (await this.#isMine().catch(() => true)) await this.#leave();
    });
  }

  /** `usersHere()` gives everybody who is signed in on this page. */
  async reconcile(usersHere) {
    if (!hasWorkers() || !this.#script) return;
    if (this.#development) return removeWorker(this.#script);
    // Whoever signs in ends the last user's pushes. Only once: a tab left open by the last user
    // must not end the newcomer's when it gets the focus.
    if (this.supported && !this.#hasArrived) {
      await exclusively(async () => {
        const owner = await recall("owner");
        if (owner && !(await usersHere()).includes(owner.user)) await this.#unsubscribe();
      });
      this.#hasArrived = true;
    }
    const registration = await installWorker(this.#script);
    if (!this.supported) return;
    await exclusively(async () => {
      if (!(await this.#isMine())) return;
      if (Notification.permission !== "granted") await this.#leave();
      else await this.#register(await this.#api.user(), registration);
    });
  }

  /** A workspace's count is only part of what the app's badge shows. */
  async showCount(unread) {
    if (!this.supported || !(await this.#isMine()) || (await this.#api.isInWorkspace())) return;
    await setBadge(unread);
  }

  async #isMine() {
    const owner = await recall("owner");
    return owner !== undefined && owner.user === (await this.#api.user());
  }

  async #subscription() {
    return (await findWorker(this.#script))?.pushManager.getSubscription();
  }

  async #register(user, { pushManager }) {
    const key = await this.#api.vapidKey();
    let subscription = await pushManager.getSubscription();
    if (subscription && !usesKey(subscription, key)) {
      await subscription.unsubscribe();
      subscription = null;
    }
    subscription ??= await subscribe(pushManager, key);

    const installation = (await recall("installation")) ?? crypto.randomUUID();
    await remember("installation", installation);
    const device = { installation_id: installation, user_agent: navigator.userAgent };
    // With this, the worker can replace an expired subscription while no page is open.
    const { server } = this.#api;
    await remember("owner", { user, server, key, device, tokenUrl: this.#tokenUrl });
    await this.#api.call("PUT", "devices", { body: { ...subscription.toJSON(), ...device } });
  }

  async #leave() {
    const address = await recall("installation");
    const removing = this.#api.call("DELETE", "devices", { query: { address }, keepalive: true });
    const grace = new Promise((resolve) => setTimeout(resolve, REMOVAL_GRACE));
    const removed = Promise.race([removing.catch(() => {}), grace]);
    await this.#unsubscribe().then(() => removed, () => removing);
  }

  async #unsubscribe() {
    await forget("owner");
    const registration = await findWorker(this.#script);
    await (await registration?.pushManager.getSubscription())?.unsubscribe();
    // What is still on screen was meant for the user who has left.
    await setBadge(0);
    for (const shown of (await registration?.getNotifications()) ?? []) {
      if (shown.tag.startsWith("tocsin-")) shown.close();
    }
  }
}
