// A header, and the list or the preferences: under the bell, or as part of a page.

import { h, icon, iconButton, setText, textButton } from "./dom.js";
import { List } from "./list.js";
import { Preferences } from "./preferences.js";

const SAVED_FOR = 2_000;
const REFRESH_AGES_EVERY = 30_000;
const FAILURES = {
  unauthorized: "signedOutHint",
  denied: "pushDenied",
  unconfigured: "pushUnavailable",
  worker: "pushUnavailable",
  push_service: "pushUnreachable",
};
// How far each key scrolls, in heights of the view.
const SCROLLS = { ArrowDown: 0.1, ArrowUp: -0.1, PageDown: 0.9, PageUp: -0.9, End: 1e4, Home: -1e4 };

export class Panel {
  #client;
  #text;
  #options;
  #views;
  #shown;
  #tools;
  #heading = h("h2", { id: "heading" });
  #status = h("span", { class: "status", role: "status" });
  #problem = h("p", { class: "problem", role: "alert" });
  #connection = h("p", { class: "connection", role: "status" });
  #toast = null;
  #savedTimer;
  #stopped;

  /**
   * `options` has an element's `panelOptions()` and `views`, of which the first shows at the start.
   * A popover's also has `close()` and `failedUnseen(reason)`.
   */
  constructor(client, text, options) {
    this.#client = client;
    this.#text = text;
    this.#options = options;
    const attempt = (work) => this.#attempt(work);
    const { list, preferences } = (this.#views = {
      list: new List(client, text, { ...options, attempt, changed: () => this.#offerReadAll() }),
      preferences: new Preferences(client, text, { ...options, attempt, saved: () => this.#saved() }),
    });
    const tools = (this.#tools = {
      back: iconButton("back", text.back, () => this.#show(list, tools.settings)),
      readAll: textButton("link read-all", h("span", {}, text.markAllRead), () => {
        this.element.focus();
        attempt(list.markAllRead());
      }),
      settings: iconButton("settings", text.preferences, () => this.#show(preferences, tools.back)),
      close: options.close && iconButton("close", text.close, options.close),
    });
    const { back, readAll, settings, close } = tools;
    readAll.prepend(icon("checks"));
    readAll.ariaLabel = readAll.title = text.markAllRead;
    if (!options.close) {
      // The header of a full page may have scrolled away, so its messages float over the page.
      const dismiss = iconButton("close", text.close, () => this.#say());
      const attributes = { class: "toast", part: "notice", popover: "manual" };
      this.#toast = h("div", attributes, this.#status, this.#problem, dismiss);
    }
    const status = !this.#toast && this.#status;
    this.element = h(
      "div",
      {
        class: "panel",
        part: "panel",
        role: "region",
        "aria-labelledby": "heading",
        lang: text.locale,
        tabindex: -1,
        onkeydown: (event) => this.#onKey(event),
      },
      h("header", { part: "header", role: "none" }, back, this.#heading, status, readAll, settings, close),
      this.#toast ?? this.#problem,
      this.#connection,
      ...options.views.map((name) => this.#views[name].element),
    );
  }

  /** Follows the inbox and the window until `signal` aborts. A closed panel costs nothing. */
  start(signal) {
    this.#stopped = signal;
    const { list, preferences } = this.#views;
    const refresh = () => this.#shown === preferences && preferences.refresh();
    const recover = () => {
      this.#say();
      refresh();
    };
    let wasDown = Boolean(this.#client.inbox.error);
    const follow = () => {
      const isDown = Boolean(this.#client.inbox.error);
      if (wasDown && !isDown) recover();
      wasDown = isDown;
      this.#render();
    };
    this.#client.inbox.addEventListener("change", follow, { signal });
    this.#client.addEventListener("pushchange", () => preferences.refreshPush(), { signal });
    this.#client.addEventListener("preferenceschange", refresh, { signal });
    addEventListener("online", recover, { signal });
    addEventListener("focus", refresh, { signal });
    const timer = setInterval(() => this.#render(), REFRESH_AGES_EVERY);
    signal.addEventListener("abort", () => clearInterval(timer));
    if (this.#options.views.includes("list")) list.start(signal);
    this.#show(this.#views[this.#options.views[0]]);
  }

  #show(view, focus) {
    const { list, preferences } = this.#views;
    const [onList, isAlone] = [view === list, this.#options.views.length === 1];
    this.#shown = view;
    list.element.hidden = !onList;
    preferences.element.hidden = onList;
    this.#tools.settings.hidden = isAlone || !onList;
    this.#tools.back.hidden = isAlone || onList;
    setText(this.#heading, onList ? this.#text.notifications : this.#text.preferences);
    this.#say();
    if (!onList) preferences.load();
    this.#render();
    focus?.focus();
  }

  #render() {
    const { loaded, error } = this.#client.inbox;
    const { list } = this.#views;
    setText(this.#connection, loaded && error ? this.#text.reconnecting : "");
    this.#offerReadAll();
    if (this.#shown === list) list.render();
  }

  #offerReadAll() {
    const { list } = this.#views;
    this.#tools.readAll.hidden = this.#shown !== list || !list.hasUnread;
  }

  /** In a popover, the keys that would scroll the page behind it move within it instead. */
  #onKey(event) {
    const { key, target } = event;
    if (!this.#options.close || event.defaultPrevented) return;
    const isSpace = key === " " && target.tabIndex < 0;
    const distance = isSpace ? SCROLLS.PageDown : SCROLLS[key];
    if (!distance || target.matches("select, input:not([type=checkbox])")) return;
    event.preventDefault();
    const { scroller } = this.#shown;
    if (this.#shown === this.#views.list && key.startsWith("Arrow")) this.#shown.focusRow(0);
    else scroller.scrollBy(0, distance * scroller.clientHeight);
  }

  async #attempt(work) {
    this.#say();
    try {
      await work;
      return true;
    } catch (error) {
      console.warn(`Tocsin: ${error.message}`);
      const reason = this.#text[error.dismissed ? "pushDismissed" : (FAILURES[error.code] ?? "failed")];
      if (this.#stopped.aborted) this.#options.failedUnseen?.(reason);
      else this.#say({ problem: reason });
      return false;
    }
  }

  #saved() {
    if (this.#problem.textContent) return; // Another change has failed meanwhile.
    this.#say({ status: this.#text.saved });
    this.#savedTimer = setTimeout(() => this.#say(), SAVED_FOR);
  }

  /** Replaces the last message. With no argument, it only takes that away. */
  #say({ status = "", problem = "" } = {}) {
    clearTimeout(this.#savedTimer);
    if (this.#toast?.isConnected) this.#toast.togglePopover(Boolean(status || problem));
    setText(this.#status, status);
    setText(this.#problem, problem);
  }
}
