// The popover under the bell: a header, and either the list or the preferences.

import { h, hasFocus, iconButton, setText, textButton } from "./dom.js";
import { List } from "./list.js";
import { Preferences } from "./preferences.js";

const GAP = 8;
const SAVED_FOR = 2_000;
const REFRESH_AGES_EVERY = 30_000;
const FAILURES = {
  unauthorized: "signedOutHint",
  denied: "pushDenied",
  unconfigured: "pushUnavailable",
  worker: "pushUnavailable",
  push_service: "pushUnreachable",
};

export class Panel {
  #client;
  #text;
  #anchor;
  #list;
  #preferences;
  #tools;
  #heading = h("h2", { id: "heading" });
  #status = h("span", { class: "status", role: "status" });
  #problem = h("p", { class: "problem", role: "alert" });
  #connection = h("p", { class: "connection", role: "status" });
  #savedTimer;
  #whileOpen;

  constructor(client, text, anchor, onOpenItem) {
    this.#client = client;
    this.#text = text;
    this.#anchor = anchor;
    const attempt = (work) => this.#attempt(work);
    const retry = () => client.watch();
    this.#list = new List(client.inbox, text, { attempt, retry, open: onOpenItem });
    this.#preferences = new Preferences(client, text, { attempt, saved: () => this.#saved() });

    const tools = (this.#tools = {
      back: iconButton("back", text.back, () => this.#show(this.#list, tools.settings)),
      readAll: textButton("link", text.markAllRead, () => {
        this.element.focus();
        attempt(client.inbox.markRead());
      }),
      settings: iconButton("settings", text.preferences, () => {
        this.#show(this.#preferences, tools.back);
        this.#preferences.load();
      }),
      close: iconButton("close", text.close, () => this.element.hidePopover()),
    });
    const { back, readAll, settings, close } = tools;
    this.element = h(
      "div",
      {
        class: "panel",
        part: "panel",
        popover: "auto",
        role: "dialog",
        "aria-labelledby": "heading",
        lang: text.locale,
        tabindex: -1,
        autofocus: true,
        onbeforetoggle: ({ newState }) => (newState === "open" ? this.#opening() : this.#closing()),
        onfocusout: ({ relatedTarget: next }) => {
          if (next && next !== anchor && !this.element.contains(next)) this.#leave();
        },
      },
      h("header", {}, back, this.#heading, this.#status, readAll, settings, close),
      this.#problem,
      this.#connection,
      this.#list.element,
      this.#preferences.element,
    );
  }

  /** Stops following the inbox and the window. A closed panel costs nothing. */
  stop() {
    this.#whileOpen?.abort();
    this.#anchor.ariaExpanded = "false";
  }

  #opening() {
    this.#whileOpen = new AbortController();
    const { signal } = this.#whileOpen;
    const render = () => this.#render();
    const place = () => this.#place();
    this.#client.inbox.addEventListener("change", render, { signal });
    this.#client.addEventListener("pushchange", () => this.#preferences.refreshPush(), { signal });
    addEventListener("resize", place, { signal });
    addEventListener("scroll", place, { signal, capture: true, passive: true });
    const timer = setInterval(render, REFRESH_AGES_EVERY);
    signal.addEventListener("abort", () => clearInterval(timer));
    this.#anchor.ariaExpanded = "true";
    this.#show(this.#list);
    place();
  }

  #closing() {
    this.stop();
    if (hasFocus(this.element)) this.#anchor.focus({ preventScroll: true });
  }

  /** Closes behind a keyboard that has moved on, once the focus has landed. */
  #leave() {
    setTimeout(() => this.element.isConnected && this.element.togglePopover(false));
  }

  #show(view, focus) {
    const onList = view === this.#list;
    this.#list.element.hidden = this.#tools.settings.hidden = !onList;
    this.#preferences.element.hidden = this.#tools.back.hidden = onList;
    setText(this.#heading, onList ? this.#text.notifications : this.#text.preferences);
    setText(this.#problem, "");
    setText(this.#status, "");
    this.#render();
    focus?.focus();
  }

  #render() {
    const { unread, loaded, error } = this.#client.inbox;
    const trouble = error?.code === "unauthorized" ? "signedOutHint" : "reconnecting";
    setText(this.#connection, loaded && error ? this.#text[trouble] : "");
    this.#tools.readAll.hidden = this.#list.element.hidden || !unread;
    this.#list.render();
  }

  /** Puts the panel on whichever side of the bell has room. The stylesheet keeps it on screen. */
  #place() {
    const bell = this.#anchor.getBoundingClientRect();
    const [width, height] = [document.documentElement.clientWidth, innerHeight];
    const opensUp = bell.top > height - bell.bottom;
    const opensRight = bell.left < width - bell.right;
    this.element.classList.toggle("up", opensUp);
    this.element.classList.toggle("right", opensRight);
    const { style } = this.element;
    style.setProperty("--x", `${opensRight ? bell.left : width - bell.right}px`);
    style.setProperty("--y", `${(opensUp ? height - bell.top : bell.bottom) + GAP}px`);
  }

  async #attempt(work) {
    setText(this.#problem, "");
    try {
      await work;
      return true;
    } catch (error) {
      console.warn(`Tocsin: ${error.message}`);
      setText(this.#status, "");
      setText(this.#problem, this.#text[FAILURES[error.code] ?? "failed"]);
      return false;
    }
  }

  #saved() {
    setText(this.#status, this.#text.saved);
    clearTimeout(this.#savedTimer);
    this.#savedTimer = setTimeout(() => setText(this.#status, ""), SAVED_FOR);
  }
}
