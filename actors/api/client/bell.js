// <tocsin-bell>: turns attributes into a client, and shows its unread count.

import { fetchToken } from "./api.js";
import { Tocsin } from "./client.js";
import { h, icon, setText } from "./dom.js";
import { titleOf } from "./list.js";
import { Panel } from "./panel.js";
import { stringsFor } from "./strings.js";
import { sheet } from "./styles.js";

const LARGEST_COUNT = 99;
const CLIENT_ATTRIBUTES = ["token-url", "server", "workspace", "service-worker", "development"];

export class TocsinBell extends HTMLElement {
  static observedAttributes = ["token", "lang", ...CLIENT_ATTRIBUTES];

  #root = this.attachShadow({ mode: "open" });
  #client = null;
  #panel = null;
  #token = null;
  #strings = {};
  #started = false;
  #announced = null;
  #drawing = null;

  constructor() {
    super();
    // A constructed sheet, unlike <style>, needs no exception in a Content-Security-Policy.
    this.#root.adoptedStyleSheets = [sheet];
    // Properties set before this module loaded would hide the accessors.
    for (const name of ["token", "strings"]) {
      if (!Object.hasOwn(this, name)) continue;
      const value = this[name];
      delete this[name];
      this[name] = value;
    }
  }

  /** The `Tocsin` behind this bell. Null without a token, or outside a document. */
  get client() {
    return this.#client;
  }

  /** A token, or a function that supplies fresh ones. It takes the attribute's place. */
  get token() {
    return this.#token ?? this.getAttribute("token");
  }

  set token(token) {
    this.#token = token;
    this.#tokenChanged();
  }

  /** Replacements for the bell's own words, such as `{categories: {billing: "Invoices"}}`. */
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
    else if (name === "lang") this.#draw();
    else this.#restart();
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

  #stop() {
    this.#drawing?.abort();
    this.#panel?.stop();
    this.#client?.close();
    this.#client = this.#panel = null;
  }

  #restart() {
    this.#stop();
    const tokenUrl = this.getAttribute("token-url");
    if (this.token || tokenUrl) {
      const worker = this.getAttribute("service-worker") ?? undefined;
      this.#client = new Tocsin({
        token: () =>
          typeof this.token === "function" ? this.token() : this.token || fetchToken(tokenUrl),
        tokenUrl,
        server: this.getAttribute("server") ?? undefined,
        workspace: this.getAttribute("workspace") || null,
        serviceWorker: worker === "none" ? null : worker,
        development: ![null, "false"].includes(this.getAttribute("development")),
      });
      this.#client.addEventListener("userchange", () => this.#restart());
      this.#client.watch();
    }
    this.#draw();
  }

  #draw() {
    this.#drawing?.abort();
    this.#panel?.stop();
    const text = stringsFor(this.closest("[lang]")?.lang || navigator.language, this.#strings);
    const badge = h("span", { class: "badge", part: "badge", "aria-hidden": "true", hidden: true });
    const attributes = { type: "button", class: "bell", part: "button", "aria-haspopup": "dialog" };
    const button = h("button", { ...attributes, disabled: !this.#client }, icon("bell"), badge);
    const news = h("span", { class: "unseen", "aria-live": "polite" });
    button.ariaLabel = text.bell(0);
    button.ariaExpanded = "false";
    this.#root.replaceChildren(button, news);
    if (!this.#client) return;

    this.#panel = new Panel(this.#client, text, button, (item, click) => {
      if (!this.#emit("open", item, { cancelable: true })) click.preventDefault();
      if (click.defaultPrevented) this.#panel?.element.togglePopover(false);
    });
    button.popoverTargetElement = this.#panel.element;
    button.after(this.#panel.element);

    const { inbox } = this.#client;
    const count = () => {
      badge.hidden = !inbox.unread;
      setText(badge, inbox.unread > LARGEST_COUNT ? `${LARGEST_COUNT}+` : `${inbox.unread}`);
      button.ariaLabel = text.bell(inbox.unread);
      if (this.#announced !== inbox.unread) this.#emit("unread", (this.#announced = inbox.unread));
    };
    const announce = ({ detail: item }) => {
      setText(news, text.arrived(titleOf(item, text)));
      button.classList.add("ringing");
      this.#emit("notification", item);
    };
    button.addEventListener("animationend", () => button.classList.remove("ringing"));
    this.#drawing = new AbortController();
    inbox.addEventListener("change", count, { signal: this.#drawing.signal });
    inbox.addEventListener("notification", announce, { signal: this.#drawing.signal });
    count();
  }

  #emit(name, detail, options) {
    const init = { detail, bubbles: true, composed: true, ...options };
    return this.dispatchEvent(new CustomEvent(`tocsin-${name}`, init));
  }
}
