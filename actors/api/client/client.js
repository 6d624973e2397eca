// The client for one signed-in user: their inbox, their preferences and this browser's pushes.

import { Api, TocsinError, fetchToken } from "./api.js";
import { Inbox } from "./inbox.js";
import { anyOpened, forgetOpened, noteOpened, openedBy } from "./opened.js";
import { Push } from "./push.js";
import { Saves } from "./saves.js";
import { Stream } from "./stream.js";

// sw.js uses this channel too.
const LOGOUTS = "tocsin:logout";
// On this one, a client says that it has met a user, or has changed their preferences.
const NEWS = "tocsin:news";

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
 * Fires "pushchange" when `pushState()` may differ, "preferenceschange" when another client of this
 * browser has saved some, "userchange" on a stranger's token, and "logout" when its user logs out,
 * in this tab or another.
 */
export class Tocsin extends EventTarget {
  #api;
  #push;
  #stream;
  #saves;
  #confirming = null;
  #watching = false;
  #reconciling = null;
  #lifetime = new AbortController();
  #logouts = new BroadcastChannel(LOGOUTS);
  #news = new BroadcastChannel(NEWS);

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
    const onUser = (user, isFirst) => {
      if (this.closed) return;
      if (isFirst) return this.#news.postMessage({ user });
      this.close();
      this.dispatchEvent(new Event("userchange"));
    };
    this.#api = new Api({ server, workspace, supply, onUser });
    this.#saves = new Saves(this.#api);
    this.#push = new Push(this.#api, { serviceWorker, development, tokenUrl });
    this.inbox = new Inbox(this.#api);
    this.#stream = new Stream(this.#api, this.inbox);
    clientsOnThisPage.add(this);

    const { signal } = this.#lifetime;
    const comeBack = () => {
      if (document.hidden) this.#saves.flush();
      else this.#confirmUser();
      this.#wake();
    };
    addEventListener("focus", comeBack, { signal });
    document.addEventListener("visibilitychange", comeBack, { signal });
    addEventListener("online", () => this.#wake(), { signal });
    addEventListener("pagehide", () => this.#saves.flush(), { signal });
    const onMessage = ({ data }) => data === "tocsin:reconcile" && this.#reconcileQuietly();
    navigator.serviceWorker?.addEventListener("message", onMessage, { signal });
    this.inbox.addEventListener("change", () => this.#showCount(), { signal });
    this.#logouts.onmessage = async ({ data: departed }) => {
      const user = await this.user().catch(() => null);
      if ((departed ?? user) === user) this.#signOut(user);
    };
    this.#news.onmessage = async ({ data: { user, hasSaved } }) => {
      if (user !== (await this.user().catch(() => null))) this.#confirmUser();
      else if (hasSaved) this.dispatchEvent(new Event("preferenceschange"));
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
    this.#api.abandon(); // A request to a daemon that hangs could be holding the subscription.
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

  async preferences() {
    await this.#saves.settled;
    return this.#api.call("GET", "preferences");
  }

  /** Changes go in order, and finish even if the user leaves the page. */
  async setPreferences(patch) {
    const values = await this.#saves.add(patch);
    const user = await this.user();
    if (!this.closed) this.#news.postMessage({ user, hasSaved: true });
    return values;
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
    this.#news.close();
    this.#saves.flush();
    this.#stream.stop();
    this.inbox.clear(new TocsinError("unauthorized", "the client is closed"));
  }

  #signOut(user) {
    this.close();
    this.#api.abandon();
    this.#api.revoke();
    forgetOpened(user);
    this.dispatchEvent(new CustomEvent("logout", { detail: user }));
  }

  /** The session may have ended or changed hands in another tab, while the token is still valid. */
  #confirmUser() {
    this.#confirming ??= this.#api
      .confirmUser()
      .catch((error) => {
        if (error.code !== "unauthorized" || this.closed) return;
        this.#stream.stop();
        this.inbox.clear(error);
        this.#wake();
      })
      .finally(() => (this.#confirming = null));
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
