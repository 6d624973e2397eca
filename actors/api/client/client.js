// The client for one signed-in user: their inbox, their preferences and this browser's pushes.

import { Api, TocsinError, fetchToken } from "./api.js";
import { Inbox } from "./inbox.js";
import { Push } from "./push.js";
import { Stream } from "./stream.js";

const clientsOnThisPage = new Set();

async function usersHere() {
  return Promise.all(Array.from(clientsOnThisPage, (client) => client.user()));
}

/** Fires "pushchange" when `pushState()` may differ, and "userchange" on a stranger's token. */
export class Tocsin extends EventTarget {
  #api;
  #push;
  #stream;
  #watching = false;
  #reconciling = null;
  #lifetime = new AbortController();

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
    this.#reconcileQuietly();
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
    await this.#changePush(async () => {
      await this.#push.enable();
      await this.setPreferences({ push: true });
    });
  }

  /** Unsubscribes this browser, and turns the preference off for all of the user's devices. */
  async disable() {
    await this.#changePush(async () => {
      await this.#push.leave();
      await this.setPreferences({ push: false });
    });
  }

  /** Removes this device and closes the client. The user's other devices carry on. */
  async logout() {
    try {
      await this.#push.leave();
    } finally {
      this.close();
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

  preferences() {
    return this.#api.call("GET", "preferences");
  }

  setPreferences(patch) {
    return this.#api.call("PATCH", "preferences", { body: patch });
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
    this.#stream.stop();
    this.inbox.clear(new TocsinError("unauthorized", "the client is closed"));
  }

  #wake() {
    if (this.#watching) this.watch();
    if (!document.hidden) this.#reconcileQuietly();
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
