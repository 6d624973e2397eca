// The bell's list of notifications, with its loading, empty and failed states.

import { blank, h, hasFocus, icon, iconButton, setText, skeleton, textButton } from "./dom.js";

const ICON_OF_TYPE = new Map([
  ["dm_message", "message"],
  ["channel_message", "channel"],
  ["thread_reply", "reply"],
  ["mention", "mention"],
  ["keyword", "keyword"],
  ["reaction", "reaction"],
]);
const MINUTES_IN = { day: 1440, hour: 60, minute: 1 };

/** The URL made absolute, or null unless it is http or https. */
function webLink(url) {
  if (!url || !URL.canParse(url, document.baseURI)) return null;
  const { protocol, href } = new URL(url, document.baseURI);
  return ["http:", "https:"].includes(protocol) ? href : null;
}

export function titleOf(item, strings) {
  return item.title?.trim() || strings.untitled;
}

export class List {
  #inbox;
  #strings;
  #actions;
  #formats;
  #rows = new Map();
  #state = null;
  #list = h("ul", { class: "rows", onkeydown: (event) => this.#onKey(event) });
  #placeholder = h("div", { class: "placeholder" });
  #more;

  /** `actions` has `open(item, event)`, `retry()` and `attempt(promise)`, which reports failure. */
  constructor(inbox, strings, actions) {
    this.#inbox = inbox;
    this.#strings = strings;
    this.#actions = actions;
    this.#formats = {
      age: new Intl.RelativeTimeFormat(strings.locale, { numeric: "auto" }),
      day: new Intl.DateTimeFormat(strings.locale, { dateStyle: "medium" }),
      moment: new Intl.DateTimeFormat(strings.locale, { dateStyle: "full", timeStyle: "short" }),
    };
    this.#more = textButton("more", strings.showOlder, () => this.#showOlder());
    const children = [this.#placeholder, this.#list, this.#more];
    this.element = h("div", { class: "view", tabindex: -1 }, ...children);
  }

  render() {
    const focused = hasFocus(this.element);
    const focusedPlace = [...this.#list.children].findIndex(hasFocus);
    this.#renderPlaceholder();
    this.#renderRows();
    this.#more.hidden = !this.#inbox.hasMore;

    // When what had the focus goes away, the keyboard stays where it was in the list.
    const active = this.element.getRootNode().activeElement;
    if (focused && (!active || active.hidden)) this.#focusRow(focusedPlace);
  }

  #renderPlaceholder() {
    const { loaded, error, items } = this.#inbox;
    const text = this.#strings;
    let state = items.length ? "rows" : "empty";
    if (!loaded) state = error ? (error.code === "unauthorized" ? "out" : "failed") : "loading";
    if (state === this.#state) return;
    this.#state = state;
    const retry = textButton("button", text.retry, this.#actions.retry);
    const draw = {
      rows: () => "",
      loading: () => skeleton(text.loading),
      empty: () => blank("check", text.empty, text.emptyHint),
      failed: () => blank("warning", text.loadFailed, text.loadFailedHint, retry),
      out: () => blank("warning", text.signedOut, text.signedOutHint),
    };
    this.#placeholder.replaceChildren(draw[state]());
  }

  /** Rows are updated in place and never moved, which preserves focus and scrolling. */
  #renderRows() {
    const items = new Map(this.#inbox.items.map((item) => [item.id, item]));
    for (const [id, row] of this.#rows) {
      if (items.has(id)) continue;
      row.element.remove();
      this.#rows.delete(id);
    }
    let next = this.#list.firstElementChild;
    for (const [id, item] of items) {
      if (!this.#rows.has(id)) this.#rows.set(id, this.#makeRow(id));
      const row = this.#rows.get(id);
      row.update(item);
      if (row.element === next) next = next.nextElementSibling;
      else this.#list.insertBefore(row.element, next);
    }
  }

  #makeRow(id) {
    const text = this.#strings;
    let current;
    const markRead = () => current.read_at || this.#actions.attempt(this.#inbox.markRead([id]));
    const open = (event) => {
      markRead();
      this.#actions.open(current, event);
    };
    const [mark, time] = [h("span", { class: "mark" }), h("time")];
    const status = h("span", { class: "unseen" }, `${text.unread}, `);
    const title = h("span", { class: "title", dir: "auto", id: `title-${id}` });
    const body = h("span", { class: "body", dir: "auto" });
    const main = h(
      "a",
      {
        class: "main",
        tabindex: 0,
        onclick: open,
        onauxclick: (event) => event.button === 1 && markRead(),
        onkeydown: (event) => {
          if (main.href || !["Enter", " "].includes(event.key)) return;
          event.preventDefault();
          main.click();
        },
      },
      mark,
      h("span", { class: "words" }, status, title, body, time),
    );
    const read = iconButton("check", text.markRead, markRead);
    read.setAttribute("aria-describedby", title.id);
    const element = h("li", { part: "item" }, main, read);

    const update = (item) => {
      if (item.type !== element.dataset.type) {
        mark.replaceChildren(icon(ICON_OF_TYPE.get(item.type) ?? "bell"));
        element.dataset.type = item.type;
      }
      current = item;
      const link = webLink(item.url);
      if (link) main.href = link;
      else main.removeAttribute("href");
      main.role = link ? null : "button";
      element.classList.toggle("unread", !item.read_at);
      status.hidden = read.hidden = Boolean(item.read_at);
      title.classList.toggle("erased", !item.title?.trim());
      setText(title, titleOf(item, text));
      setText(body, item.body ?? "");
      const date = new Date(item.created_at);
      setText(time, this.#age(date));
      time.dateTime = item.created_at;
      time.title = this.#formats.moment.format(date);
    };
    return { element, update };
  }

  #age(date) {
    const minutes = (Date.now() - date) / 60_000;
    if (minutes >= 7 * MINUTES_IN.day) return this.#formats.day.format(date);
    const unit = Object.keys(MINUTES_IN).find((name) => minutes >= MINUTES_IN[name]);
    if (!unit) return this.#strings.justNow;
    return this.#formats.age.format(-Math.floor(minutes / MINUTES_IN[unit]), unit);
  }

  async #showOlder() {
    const shown = this.#rows.size;
    this.#more.ariaBusy = "true";
    await this.#actions.attempt(this.#inbox.loadMore());
    this.#more.ariaBusy = null;
    this.render();
    if (this.#rows.size > shown && hasFocus(this.element)) this.#focusRow(shown);
  }

  #onKey(event) {
    const place = [...this.#list.children].findIndex(hasFocus);
    const target = { ArrowDown: place + 1, ArrowUp: place - 1, Home: 0, End: Infinity }[event.key];
    if (target === undefined) return;
    event.preventDefault();
    this.#focusRow(target);
  }

  #focusRow(place) {
    const rows = this.#list.children;
    const row = rows[Math.max(0, Math.min(place, rows.length - 1))];
    (row?.firstElementChild ?? this.element).focus();
  }
}
