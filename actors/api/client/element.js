// What the three elements share: attributes become a client, which follows whoever is signed in.

import { claimsOf, fetchToken } from "./api.js";
import { Tocsin } from "./client.js";
import { h } from "./dom.js";
import { titleOf } from "./row.js";
import { stringsFor } from "./strings.js";
import { sheets } from "./styles.js";

const CLIENT_ATTRIBUTES = ["token-url", "server", "workspace", "service-worker", "development"];
const DRAWN_ATTRIBUTES = ["lang", "tabs", "media"];
// After a logout, the seconds at which to ask who is signed in, besides whenever the user is back.
const LOOKS = [1, 3, 10, 30, 60];
// The time that a site has to end its session after a logout.
const SIGN_OUT_TAKES = 10_000;
const ANNOUNCED_FOR = 10_000;

// The arrivals that an element of this page is announcing, which the others need not repeat.
const announcing = new Set();

export class TocsinElement extends HTMLElement {
  static observedAttributes = ["token", ...CLIENT_ATTRIBUTES, ...DRAWN_ATTRIBUTES];

  #root = this.attachShadow({ mode: "open" });
  #client = null;
  #token = null;
  #strings = {};
  #started = false;
  #announced = null;
  #drawing = null;

  constructor() {
    super();
    // A constructed sheet, unlike <style>, needs no exception in a Content-Security-Policy.
    this.#root.adoptedStyleSheets = sheets;
    // Properties set before this module loaded would hide the accessors.
    for (const name of ["token", "strings"]) {
      if (!Object.hasOwn(this, name)) continue;
      const value = this[name];
      delete this[name];
      this[name] = value;
    }
  }

  /** The `Tocsin` behind this element. Null without a token, or outside a document. */
  get client() {
    return this.#client;
  }

  /** A token, or a function that supplies fresh ones. It takes the attribute's place. */
  get token() {
    return this.#token ?? this.getAttribute("token");
  }

  set token(token) {
    const isSame = typeof token === "string" && token === this.token;
    this.#token = token;
    if (!isSame) this.#tokenChanged();
  }

  /** Replacements for the element's own words, such as `{categories: {billing: "Invoices"}}`. */
  get strings() {
    return this.#strings;
  }

  set strings(strings) {
    this.#strings = strings ?? {};
    if (this.#started) this.#draw();
  }

  connectedCallback() {
    this.#started = true;
    this.#restart();
  }

  disconnectedCallback() {
    this.#started = false;
    this.#stop();
  }

  attributeChangedCallback(name, before, after) {
    if (!this.#started || before === after) return;
    if (name === "token") this.#tokenChanged();
    else if (DRAWN_ATTRIBUTES.includes(name)) this.#draw();
    else this.#restart();
  }

  // For subclasses, each of which has `draw(text, signal)` to fill its shadow root.

  /** What a `Panel` needs to know of the page. */
  panelOptions() {
    const words = (name) => this.getAttribute(name)?.match(/[^\s,]+/g) ?? [];
    return {
      tabs: words("tabs"),
      media: this.hasAttribute("media") ? words("media") : null,
      allows: (name, detail) => this.#emit(name, detail, { cancelable: true }),
    };
  }

  /** Keeps the inbox live and tells the page of it. Returns what tells a screen reader. */
  watch(text, signal) {
    const inbox = this.#client.watch();
    const news = h("div", { class: "unseen", "aria-live": "polite" });
    const count = () => {
      if (this.#announced !== inbox.unread) this.#emit("unread", (this.#announced = inbox.unread));
    };
    const announce = ({ detail: item }) => {
      const key = `${item.id} ${item.created_at}`;
      if (announcing.has(key) || !news.checkVisibility()) return;
      announcing.add(key);
      // A node for each, since the same text put in the same node is not read out again.
      const line = news.appendChild(h("p", {}, text.arrived(titleOf(item, text))));
      setTimeout(() => {
        line.remove();
        announcing.delete(key);
      }, ANNOUNCED_FOR);
    };
    inbox.addEventListener("change", count, { signal });
    inbox.addEventListener("notification", announce, { signal });
    inbox.addEventListener("notification", ({ detail }) => this.#emit("notification", detail), { signal });
    count();
    return news;
  }

  #tokenChanged() {
    if (!this.#started) return;
    if (!this.#client || this.#client.closed || !this.token) this.#restart();
    else this.#client.renewToken().catch((error) => this.#tokenRefused(error));
  }

  #tokenRefused(error) {
    // Whoever is signed in now, the list on screen may not be theirs.
    if (error.code !== "user_changed" && this.#started) this.#restart();
  }

  async #supply() {
    if (typeof this.token === "function") return this.token();
    return this.token || fetchToken(this.getAttribute("token-url"));
  }

  #stop() {
    this.#drawing?.abort();
    this.#client?.close();
    this.#client = null;
  }

  #restart() {
    this.#stop();
    const tokenUrl = this.getAttribute("token-url");
    if (this.token || tokenUrl) {
      const worker = this.getAttribute("service-worker") ?? undefined;
      const client = (this.#client = new Tocsin({
        token: () => this.#supply(),
        tokenUrl,
        server: this.getAttribute("server") ?? undefined,
        workspace: this.getAttribute("workspace") || null,
        serviceWorker: worker === "none" ? null : worker,
        development: ![null, "false"].includes(this.getAttribute("development")),
      }));
      client.addEventListener("userchange", () => this.#restart());
      client.addEventListener("logout", ({ detail: user }) => {
        if (client !== this.#client) return;
        this.#draw();
        this.#awaitNextUser(client, user);
      });
    }
    this.#draw();
  }

  /**
   * A logout comes before the session's end, so the same user counts only after a refusal, or when
   * they come back to this tab later and `token-url` answers, as it would after a reload.
   */
  #awaitNextUser(client, departed) {
    const waiting = new AbortController();
    const endsBy = Date.now() + SIGN_OUT_TAKES;
    let hasLeft = false;
    const look = async (isBack) => {
      if (client !== this.#client) return waiting.abort();
      try {
        const { user } = claimsOf(await this.#supply());
        if (client === this.#client && (hasLeft || isBack || user !== departed)) this.#restart();
      } catch (error) {
        hasLeft ||= error.code === "unauthorized";
      }
    };
    for (const seconds of LOOKS) setTimeout(look, seconds * 1000);
    const onReturn = () => look(!this.token && Date.now() > endsBy);
    addEventListener("focus", onReturn, { signal: waiting.signal });
    this.addEventListener("click", onReturn, { signal: waiting.signal });
  }

  #draw() {
    this.#drawing?.abort();
    this.#drawing = new AbortController();
    const text = stringsFor(this.closest("[lang]")?.lang || navigator.language, this.#strings);
    this.draw(text, this.#drawing.signal);
  }

  #emit(name, detail, options) {
    const init = { detail, bubbles: true, composed: true, ...options };
    return this.dispatchEvent(new CustomEvent(`tocsin-${name}`, init));
  }
}
