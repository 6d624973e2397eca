// One notification in the list.

import { h, hasFocus, icon, iconButton, setAttribute, setText, textButton } from "./dom.js";
import { menuFor } from "./menu.js";
import { laterTimes } from "./times.js";

const ICON_OF_TYPE = new Map([
  ["dm_message", "message"],
  ["channel_message", "channel"],
  ["thread_reply", "reply"],
  ["mention", "mention"],
  ["keyword", "keyword"],
  ["reaction", "reaction"],
]);
const UNSAFE_SCHEMES = /^(javascript|data|vbscript|blob|file):/;
// More than three lines ever hold. A body may have 100,000 characters, which are slow to lay out.
const LONGEST_PREVIEW = 2_000;
const LARGEST_COUNT = 99;

/** Decoded, and with a final slash, so that only whole segments compare equal. */
const folderOf = ({ pathname }) => `${unescape(pathname).replace(/\/+$/, "")}/`;

/** The URL made absolute as the daemon makes it for an email, and never against this page. */
function absolute(url, appUrl = location.origin) {
  try {
    if (!url?.trim()) return "";
    const home = new URL(appUrl.replace(/\/*$/, "/"));
    const link = new URL(url, home);
    const dropsPath = /^\s*\/(?!\/)/.test(url) && !folderOf(link).startsWith(folderOf(home));
    return (dropsPath ? new URL(`.${url.trim()}`, home) : link).href;
  } catch {
    return "";
  }
}

const webLink = (url, appUrl) => absolute(url, appUrl).match(/^https?:.*/)?.[0] ?? null;

/** An image that takes itself away if it cannot be loaded. */
function picture(kind, url, appUrl) {
  const attributes = { class: kind, alt: "", loading: "lazy", referrerpolicy: "no-referrer" };
  const onerror = ({ target }) => target.remove();
  const src = webLink(url, appUrl);
  return src ? h("img", { ...attributes, onerror, src }) : "";
}

function initials(name) {
  const letters = name?.match(/(?<!\S)[\p{L}\p{N}]\p{M}*/gu) ?? [];
  return letters.slice(0, 2).join("").toUpperCase();
}

export function titleOf(item, text) {
  return item.title?.trim() || text.untitled;
}

export class Row {
  #context;
  #item;
  #drawn;
  #isWhole = false;
  #mark = h("span", { class: "mark", "aria-hidden": "true" });
  #title = h("span", { class: "title", dir: "auto" });
  #body = h("span", { class: "body", dir: "auto" });
  #status = h("span", { class: "unseen" });
  #extras = h("div", { class: "extras" });
  // It lies over the link so that its title can show, and so passes its clicks on.
  #time = h("time", { onclick: (click) => this.#main.dispatchEvent(new MouseEvent("click", click)) });
  #main;
  #rest;
  #dot;

  /** `context` has `client`, `text`, `times`, `keep(id)`, and the list's options. */
  constructor(id, context) {
    this.#context = context;
    const { text } = context;
    this.#title.id = `title-${id}`;
    this.#time.id = `time-${id}`;
    this.#main = h(
      "a",
      {
        class: "main",
        tabindex: 0,
        "aria-describedby": this.#time.id,
        ...this.#following("open", () => this.#item),
        onkeydown: (event) => {
          if (this.#main.href || !["Enter", " "].includes(event.key)) return;
          event.preventDefault();
          this.#main.click();
        },
      },
      h("span", { class: "words" }, this.#status, this.#title, this.#body),
    );
    this.#rest = textButton("link rest", text.showMore, () => this.#showWhole(!this.#isWhole));
    this.#rest.hidden = true;
    this.#dot = iconButton("check", text.markRead, () => {
      this.#change(this.#item.read_at ? "markUnread" : "markRead");
    });
    const options = iconButton("dots", text.options);
    for (const button of [this.#rest, this.#dot, options]) {
      button.setAttribute("aria-describedby", this.#title.id);
    }
    this.element = h(
      "li",
      { part: "item", tabindex: -1 },
      this.#mark,
      h("div", { class: "content" }, this.#main, this.#rest, this.#extras, this.#time),
      h("div", { class: "tools" }, this.#dot, options, menuFor(options, () => this.#choices())),
    );
  }

  update(item) {
    const { text, times } = this.#context;
    this.#item = item;
    const link = webLink(item.url, item.app_url);
    setAttribute(this.#main, "href", link);
    this.#main.role = link ? null : "button";
    this.element.dataset.type = item.type;
    this.element.classList.toggle("unread", !item.read_at);
    this.#dot.ariaLabel = this.#dot.title = item.read_at ? text.markUnread : text.markRead;
    const states = [!item.read_at && text.unread, item.count > 1 && text.count(item.count)];
    setText(this.#status, states.map((state) => (state ? `${state}, ` : "")).join(""));
    this.#title.classList.toggle("erased", !item.title?.trim());
    setText(this.#title, titleOf(item, text));
    setText(this.#body, (item.body ?? "").slice(0, this.#isWhole ? undefined : LONGEST_PREVIEW));

    const date = new Date(item.snoozed_until ?? item.created_at);
    setText(this.#time, item.snoozed_until ? text.snoozedUntil(times.upcoming(date)) : times.age(date));
    this.#time.dateTime = date.toISOString();
    this.#time.title = times.exactly(date);
    this.#drawPicturesAndActions(item);
  }

  isCut() {
    const parts = [this.#title, this.#body, ...this.#extras.querySelectorAll(".label")];
    // A glyph may overhang its line by a pixel or two.
    return parts.some((part) => part.scrollHeight > part.clientHeight + 4);
  }

  offerRest(isCut) {
    this.#rest.hidden = !isCut && !this.#isWhole;
  }

  #showWhole(isWhole) {
    const { text } = this.#context;
    this.#isWhole = this.element.classList.toggle("whole", isWhole);
    setText(this.#rest, isWhole ? text.showLess : text.showMore);
    this.update(this.#item);
    if (!hasFocus(this.#rest)) return;
    // The button has moved to the end of the text, and the reader is still at its start.
    if (isWhole) this.element.focus({ preventScroll: true });
    else this.#rest.scrollIntoView({ block: "nearest" });
  }

  #drawPicturesAndActions(item) {
    const { type, count, sender_name: name, sender_avatar: avatar, image, actions, app_url: appUrl } = item;
    const drawn = JSON.stringify([type, count, name, avatar, image, actions, appUrl]);
    if (drawn === this.#drawn) return;
    this.#drawn = drawn;

    const letters = initials(name);
    const symbol = icon(ICON_OF_TYPE.get(type) ?? "bell");
    const tally = count > 1 && (count > LARGEST_COUNT ? `${LARGEST_COUNT}+` : `${count}`);
    // Beside a face, the corner says how many there are, or else what kind it is.
    const corner = tally || (letters && ICON_OF_TYPE.has(type) && symbol);
    const badge = corner ? h("span", { class: tally ? "corner count" : "corner" }, corner) : "";
    this.#mark.replaceChildren(letters || symbol, picture("avatar", avatar), badge);

    const links = (actions ?? []).map((action) => {
      const href = absolute(action.url, appUrl);
      if (!href || UNSAFE_SCHEMES.test(href)) return null;
      const following = this.#following("action", () => ({ item: this.#item, action }));
      const label = h("span", { class: "label" }, action.label);
      const attributes = { class: "button", part: "action", href, dir: "auto", ...following };
      return h("a", { ...attributes, "aria-describedby": this.#title.id }, label);
    });
    const buttons = links.some(Boolean) ? h("div", { class: "actions" }, ...links) : "";
    this.#extras.replaceChildren(picture("image", image, appUrl), buttons);
  }

  /** Listeners for a link that reads the row, and that the page may follow itself. */
  #following(name, detail) {
    const { client, attempt, allows, close, keep } = this.#context;
    const read = (leaves) => {
      keep(this.#item.id);
      if (this.#item.read_at) return;
      // The next page tries again, and leaving this one can look like a failure.
      if (leaves) client.markOpened(this.#item).catch(() => {});
      else attempt(client.inbox.markRead([this.#item.id]));
    };
    const onclick = (click) => {
      const isLink = Boolean(click.currentTarget.href);
      read(isLink);
      if (!allows(name, detail())) click.preventDefault();
      const opensElsewhere = click.ctrlKey || click.metaKey || click.shiftKey;
      if (click.defaultPrevented || (isLink && !opensElsewhere)) close?.();
      else if (!isLink && this.isCut()) this.#showWhole(true);
    };
    return { onclick, onauxclick: (click) => click.button === 1 && read(true) };
  }

  #change(name, ...more) {
    const { client, attempt } = this.#context;
    attempt(client.inbox[name]([this.#item.id], ...more));
  }

  #choices() {
    const { text, times } = this.#context;
    const { read_at: isRead, archived_at: isArchived, snoozed_until: isSnoozed } = this.#item;
    const choice = (symbol, label, ...change) => ({ symbol, label, run: () => this.#change(...change) });
    const snoozes = Object.entries(laterTimes()).map(([name, until]) => ({
      ...choice("clock", text[name], "snooze", until),
      hint: times.upcoming(until),
    }));
    const reading = isRead
      ? choice("bell", isSnoozed ? text.unsnooze : text.markUnread, "markUnread")
      : choice("check", text.markRead, "markRead");
    const filing = isArchived
      ? choice("back", text.unarchive, "unarchive")
      : choice("archive", text.archive, "archive");
    return [{ choices: [reading, filing] }, { heading: text.snooze, choices: snoozes }];
  }
}
