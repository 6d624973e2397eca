// The client for one signed-in user: their inbox, their preferences and this browser's pushes.

import { Api, TocsinError, fetchToken } from "./api.js";
import { Inbox } from "./inbox.js";
import { anyOpened, forgetOpened, noteOpened, openedBy } from "./opened.js";
import { Push } from "./push.js";
import { Stream } from "./stream.js";

// sw.js uses this channel too.
const LOGOUTS = "tocsin:logout";

const clientsOnThisPage = new Set();

async function usersHere() {
  return Promise.all(Array.from(clientsOnThisPage, (client) => client.user()));
}

/** Tells every client of this site that a user has logged out, or with null, that whoever it was has. */
function announceLogout(user) {
  const channel = new BroadcastChannel(LOGOUTS);
  channel.postMessage(user);
  channel.close();
}

/**
 * Fires "pushchange" when `pushState()` may differ, "userchange" on a stranger's token, and
 * "logout" when its user logs out, in this tab or another.
 */
export class Tocsin extends EventTarget {
  #api;
  #push;
  #stream;
  #watching = false;
  #reconciling = null;
  #lifetime = new AbortController();
  #logouts = new BroadcastChannel(LOGOUTS);

  constructor({
    token,
    tokenUrl,
    server = new URL("..", import.meta.url),
    workspace = null,
    serviceWorker = "/sw.js",
    development = false,
  } = {}) {
    super();
    if (!token && !tokenUrl) throw new TypeError("Tocsin needs a token or a tokenUrl");
    const supply = typeof token === "function" ? token : () => token || fetchToken(tokenUrl);
    const onUserChange = () => {
      if (this.closed) return;
      this.close();
      this.dispatchEvent(new Event("userchange"));
    };
    this.#api = new Api({ server, workspace, supply, onUserChange });
    this.#push = new Push(this.#api, { serviceWorker, development, tokenUrl });
    this.inbox = new Inbox(this.#api);
    this.#stream = new Stream(this.#api, this.inbox);
    clientsOnThisPage.add(this);

    const { signal } = this.#lifetime;
    const wake = () => this.#wake();
    addEventListener("focus", wake, { signal });
    addEventListener("online", wake, { signal });
    document.addEventListener("visibilitychange", wake, { signal });
    const onMessage = ({ data }) => data === "tocsin:reconcile" && this.#reconcileQuietly();
    navigator.serviceWorker?.addEventListener("message", onMessage, { signal });
    this.inbox.addEventListener("change", () => this.#showCount(), { signal });
    this.#logouts.onmessage = async ({ data: departed }) => {
      const user = await this.user().catch(() => null);
      if ((departed ?? user) === user) this.#signOut(user);
    };
    this.#catchUp();
  }

  /** Whether this page can have Web Push. The inbox works either way. */
  get supported() {
    return this.#push.supported;
  }

  get closed() {
    return this.#lifetime.signal.aborted;
  }

  /** The id in the token. */
  user() {
    return this.#api.user();
  }

  /** "on", "off", "denied", "unsupported", "development" or "unused". */
  pushState() {
    return this.#push.state();
  }

  /** Asks for permission, subscribes, and turns the preference on. Call it from a click. */
  async enable() {
    this.#api.refuseIfRevoked();
    await this.#changePush(async () => {
      await this.#push.enable();
      await this.setPreferences({ push: true });
    });
  }

  /** Turns the preference off for all of the user's devices, and unsubscribes this browser. */
  async disable() {
    await this.#changePush(async () => {
      // The user's other workspaces share the subscription.
      const isShared = await this.#api.isInWorkspace().catch(() => this.#api.workspace !== null);
      if (!isShared) await this.#push.leave();
      await this.setPreferences({ push: false });
    });
  }

  /** Removes this device and ends the user's clients in every tab. Their other devices carry on. */
  async logout() {
    this.close();
    const user = await this.user().catch(() => null);
    announceLogout(user);
    try {
      await this.#push.leave();
    } finally {
      this.#signOut(user);
    }
  }

  /** Repairs the subscription of a user who enabled push here. It never prompts or opts in. */
  reconcile() {
    if (this.closed) return Promise.resolve();
    // Returning to a tab fires several events at once. They share one pass.
    this.#reconciling ??= this.#changePush(() => this.#push.reconcile(usersHere)).finally(() => {
      this.#reconciling = null;
    });
    return this.#reconciling;
  }

  /** Loads `inbox` and keeps it live. After a failure, calling it again retries at once. */
  watch() {
    this.#watching = true;
    // A hidden tab gives up its connection, and catches up when it is shown again.
    if (document.hidden || this.closed) this.#stream.stop();
    else this.#stream.start();
    return this.inbox;
  }

  /** Marks a row read on a click that leaves the page. If that fails, the next page does it. */
  async markOpened(item) {
    noteOpened(item);
    await this.#finishOpened(item.user_id);
  }

  preferences() {
    return this.#api.call("GET", "preferences");
  }

  setPreferences(patch) {
    return this.#api.call("PATCH", "preferences", { body: patch, keepalive: true });
  }

  /** A single-use link at which the user connects their account, as for "telegram". */
  async connect(medium) {
    return (await this.#api.call("POST", `contacts/${encodeURIComponent(medium)}`)).url;
  }

  async disconnect(medium) {
    await this.#api.call("DELETE", `contacts/${encodeURIComponent(medium)}`);
  }

  /** Asks for a token now, rather than when the daemon refuses the present one. */
  async renewToken() {
    await this.#api.renewToken();
    this.#wake();
  }

  /** Stops listening and forgets the inbox. Pushes continue. */
  close() {
    clientsOnThisPage.delete(this);
    this.#lifetime.abort();
    this.#logouts.close();
    this.#stream.stop();
    this.inbox.clear(new TocsinError("unauthorized", "the client is closed"));
  }

  #signOut(user) {
    this.close();
    this.#api.revoke();
    forgetOpened(user);
    this.dispatchEvent(new CustomEvent("logout", { detail: user }));
  }

  async #finishOpened(user) {
    const ids = openedBy(user);
    if (!ids.length) return;
    await this.inbox.markRead(ids);
    forgetOpened(user, ids);
  }

  #showCount() {
    const { loaded, error, unread } = this.inbox;
    if (loaded && !error) this.#push.showCount(unread).catch(() => {});
  }

  #wake() {
    if (this.#watching) this.watch();
    if (!document.hidden) this.#catchUp();
  }

  #catchUp() {
    this.#reconcileQuietly();
    // What fails here stays noted.
    if (anyOpened()) this.user().then((user) => this.#finishOpened(user)).catch(() => {});
  }

  #reconcileQuietly() {
    this.reconcile().catch((error) => this.closed || console.warn(`Tocsin: ${error.message}`));
  }

  async #changePush(change) {
    try {
      await change();
    } finally {
      // The subscription is shared, so one user's gain may be another's loss.
      for (const client of clientsOnThisPage) client.dispatchEvent(new Event("pushchange"));
    }
  }
}
