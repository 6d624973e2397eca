// The list of notifications, with its tabs and its loading, empty and failed states.

import { blank, failure, h, hasFocus, radios, setText, skeleton, textButton } from "./dom.js";
import { Row } from "./row.js";
import { categoryLabel } from "./strings.js";
import { Times } from "./times.js";

// Each view's filter, and its icon for when it is empty.
const VIEWS = {
  all: [{}, "check"],
  unread: [{ unread: true }, "check"],
  snoozed: [{ snoozed: true }, "clock"],
  archived: [{ archived: true }, "archive"],
};

export class List {
  #client;
  #text;
  #options;
  #rowContext;
  #feed;
  #unreadInTab = null;
  #view = "all";
  #category = "";
  #rows = new Map();
  #state = null;
  #list = h("ul", { class: "rows", onkeydown: (event) => this.#onKey(event) });
  #placeholder = h("div", { class: "placeholder" });
  #views;
  #tabs;
  #more;
  #measuring;

  /** `options` has `tabs`, `allows(name, detail)`, `attempt(promise)`, `changed()` and perhaps `close()`. */
  constructor(client, text, options) {
    this.#client = client;
    this.#text = text;
    this.#options = options;
    this.#feed = client.inbox;
    const keep = (id) => this.#feed.keep(id);
    this.#rowContext = { ...options, client, text, keep, times: new Times(text) };

    const views = Object.keys(VIEWS).map((name) => [name, text[`${name}View`]]);
    this.#views = radios("views", text.views, views, (view) => this.#choose(view, this.#category));
    const tabs = [["", text.allCategories], ...options.tabs.map((name) => [name, categoryLabel(text, name)])];
    this.#tabs = radios("tabs", text.tabs, tabs, (category) => this.#choose(this.#view, category));
    this.#tabs.element.hidden = !options.tabs.length;

    this.#more = textButton("more", text.showOlder, () => this.#showOlder());
    this.scroller = h("div", { class: "view", tabindex: -1 }, this.#placeholder, this.#list, this.#more);
    this.scroller.addEventListener("click", ignoreRepeat, { capture: true });
    this.element = h("div", { class: "list" }, this.#views.element, this.#tabs.element, this.scroller);
  }

  /** Begins at the whole list, and lets go of any other view when `signal` aborts. */
  start(signal) {
    const resizing = new ResizeObserver(() => this.#measureSoon());
    resizing.observe(this.#list);
    signal.addEventListener("abort", () => {
      resizing.disconnect();
      this.#feed.close();
      this.#unreadInTab?.close();
    });
    this.#choose("all", "");
    if (this.#options.tabs.length) this.#labelTabs();
  }

  render() {
    const focused = hasFocus(this.scroller);
    const focusedPlace = [...this.#list.children].findIndex(hasFocus);
    this.#renderPlaceholder();
    this.#renderRows();
    this.#more.hidden = !this.#feed.hasMore;
    this.#measureSoon();

    // When what had the focus goes away, the keyboard stays where it was in the list.
    const active = this.element.getRootNode().activeElement;
    if (focused && (!active || active.hidden)) this.focusRow(focusedPlace);
  }

  /** Whether `markAllRead` would change what this view shows. */
  get hasUnread() {
    if (["snoozed", "archived"].includes(this.#view)) return false;
    return Boolean(this.#unreadInTab ? this.#unreadInTab.items.length : this.#client.inbox.unread);
  }

  /** Under a tab, only that category's. */
  markAllRead() {
    const { inbox } = this.#client;
    return this.#category ? inbox.markCategoryRead(this.#category) : inbox.markRead();
  }

  focusRow(place) {
    const rows = this.#list.children;
    const row = rows[Math.max(0, Math.min(place, rows.length - 1))];
    (row?.querySelector(".main") ?? this.scroller).focus();
  }

  #choose(view, category) {
    const { inbox } = this.#client;
    [this.#view, this.#category] = [view, category];
    this.#views.select(view);
    this.#tabs.select(category);
    this.#feed.close();
    if (view === "all" && !category) {
      this.#feed = inbox;
    } else {
      this.#feed = inbox.view({ ...VIEWS[view][0], category: category || null });
      this.#feed.addEventListener("change", () => this.render());
    }
    // The unread rows of a tab may all be beyond its first page.
    this.#unreadInTab?.close();
    this.#unreadInTab = category ? inbox.view({ category, unread: true }) : null;
    this.#unreadInTab?.addEventListener("change", this.#options.changed);
    this.#options.changed();
    this.#state = null;
    this.render();
    this.scroller.scrollTop = 0;
  }

  async #labelTabs() {
    // Without the catalog's labels, the tabs keep their plain names.
    const { labels } = await this.#client.preferences().catch(() => ({}));
    for (const name of this.#options.tabs) {
      setText(this.#tabs.labels.get(name), categoryLabel(this.#text, name, labels));
    }
  }

  #renderPlaceholder() {
    const { loaded, error, items, hasMore } = this.#feed;
    const text = this.#text;
    let state = items.length || hasMore ? "rows" : "empty";
    if (!loaded) state = error ? (error.code === "unauthorized" ? "out" : "failed") : "loading";
    if (state === this.#state) return;
    this.#state = state;
    const retry = () => {
      if (this.#client.watch() !== this.#feed) this.#feed.reload();
    };
    const empty = { snoozed: "noneSnoozed", archived: "noneArchived" }[this.#view] ?? "empty";
    const draw = {
      rows: () => "",
      loading: () => skeleton(text.loading),
      empty: () => blank(VIEWS[this.#view][1], text[empty], text[`${empty}Hint`]),
    };
    this.#placeholder.replaceChildren(draw[state]?.() ?? failure(error, text, retry));
  }

  /** Rows are updated in place and never moved, which preserves focus and scrolling. */
  #renderRows() {
    const items = new Map(this.#feed.items.map((item) => [item.id, item]));
    for (const [id, row] of this.#rows) {
      if (items.has(id)) continue;
      row.element.remove();
      this.#rows.delete(id);
    }
    let next = this.#list.firstElementChild;
    for (const [id, item] of items) {
      if (!this.#rows.has(id)) this.#rows.set(id, new Row(id, this.#rowContext));
      const row = this.#rows.get(id);
      row.update(item);
      if (row.element === next) next = next.nextElementSibling;
      else this.#list.insertBefore(row.element, next);
    }
  }

  /** All are measured before any is changed, so that the page is laid out once. */
  #measureSoon() {
    cancelAnimationFrame(this.#measuring);
    this.#measuring = requestAnimationFrame(() => {
      const measured = Array.from(this.#rows.values(), (row) => [row, row.isCut()]);
      for (const [row, isCut] of measured) row.offerRest(isCut);
    });
  }

  async #showOlder() {
    const last = this.#feed.items.at(-1)?.id;
    this.#more.ariaBusy = "true";
    await this.#options.attempt(this.#feed.loadMore());
    this.#more.ariaBusy = null;
    const first = this.#feed.items.find((item) => item.id < last);
    // The row and not its link, which a second press of the same key would follow.
    if (hasFocus(this.scroller)) this.#rows.get(first?.id)?.element.focus();
  }

  #onKey(event) {
    const place = [...this.#list.children].findIndex(hasFocus);
    const target = { ArrowDown: place + 1, ArrowUp: place - 1, Home: 0, End: Infinity }[event.key];
    if (target === undefined || event.defaultPrevented) return;
    event.preventDefault();
    this.focusRow(target);
  }
}

/** The first click of a double may put another row under the pointer. */
function ignoreRepeat(click) {
  if (click.detail < 2) return;
  click.preventDefault();
  click.stopPropagation();
}
