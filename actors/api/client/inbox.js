// One user's notifications as this page knows them. Fires "change", and "notification" for news.

const PAGE = 20;
// A page left open for weeks keeps this many, or as many as were paged through.
const KEPT = 200;

export class Inbox extends EventTarget {
  /** Newest first. */
  items = [];
  unread = 0;
  hasMore = false;
  loaded = false;
  /** Why the list is missing or no longer live, if so. */
  error = null;
  /** Where the stream resumes. Null asks for the list to be loaded afresh. */
  cursor = null;

  #api;
  #paging = null;
  #missedByPage = null;
  #eventsSeen = 0;

  constructor(api) {
    super();
    this.#api = api;
  }

  async load(stopped) {
    const { items, hasMore, unread, cursor } = await this.#page();
    if (stopped.aborted) return;
    Object.assign(this, { items, hasMore, unread, cursor, loaded: true, error: null });
    this.#changed();
  }

  loadMore() {
    this.#paging ??= this.#loadMore().finally(() => (this.#paging = this.#missedByPage = null));
    return this.#paging;
  }

  /** Marks those ids read, or everything. The change shows at once, and is undone on failure. */
  async markRead(ids = null) {
    const marked = this.items.filter((item) => !item.read_at && (ids?.includes(item.id) ?? true));
    const [unreadBefore, eventsBefore] = [this.unread, this.#eventsSeen];
    const readAt = new Date().toISOString();
    for (const item of marked) item.read_at = readAt;
    this.unread = ids ? Math.max(0, this.unread - marked.length) : 0;
    this.#changed();

    let unread = unreadBefore;
    try {
      // keepalive, because a click on a notification leaves the page.
      const options = { body: ids ? { ids } : {}, keepalive: true };
      ({ unread } = await this.#api.call("POST", "inbox/read", options));
    } catch (error) {
      for (const item of marked) if (item.read_at === readAt) item.read_at = null;
      throw error;
    } finally {
      // A count that came from the stream meanwhile may be newer than this one.
      if (this.#eventsSeen === eventsBefore) this.unread = unread;
      this.#changed();
    }
  }

  /** Takes an event from the stream. */
  apply(event, { unread, ...data }) {
    this.#eventsSeen++;
    this.#missedByPage?.push([event, data]);
    this.unread = unread ?? this.unread;
    this.error = null;
    const isNews = this.#patch(event, data);
    this.#changed();
    if (isNews) this.dispatchEvent(new CustomEvent("notification", { detail: data }));
  }

  interrupted(error) {
    this.error = error;
    this.#changed();
  }

  clear(error) {
    Object.assign(this, { items: [], unread: 0, hasMore: false, loaded: false, cursor: null });
    this.interrupted(error);
  }

  async #page(before) {
    // One extra row tells whether there is another page.
    const page = await this.#api.call("GET", "inbox", { query: { limit: PAGE + 1, before } });
    return { ...page, items: page.items.slice(0, PAGE), hasMore: page.items.length > PAGE };
  }

  async #loadMore() {
    const list = this.items;
    this.#missedByPage = [];
    const { items, hasMore } = await this.#page(list.at(-1)?.id);
    if (list !== this.items) return; // Loaded afresh or cleared in the meantime.
    const known = new Set(list.map((item) => item.id));
    list.push(...items.filter((item) => !known.has(item.id)));
    this.hasMore = hasMore;
    // The page may have been read from the database before these happened.
    for (const [event, data] of this.#missedByPage) this.#patch(event, data);
    this.#changed();
  }

  /** Returns whether the event added a notification. */
  #patch(event, data) {
    if (event === "notification") return this.#upsert(data);
    const ids = new Set(data.ids);
    if (event === "read") {
      const now = new Date().toISOString();
      for (const item of this.items) if (ids.has(item.id)) item.read_at ??= now;
    } else if (event === "retracted") {
      const kept = this.items.filter((item) => !ids.has(item.id));
      this.items.splice(0, Infinity, ...kept);
      if (!kept.length && this.hasMore) this.cursor = null;
    } else if (event === "reset") {
      this.cursor = null;
    }
    return false;
  }

  #upsert(row) {
    const place = this.items.findIndex((item) => item.id <= row.id);
    if (this.items[place]?.id === row.id) {
      Object.assign(this.items[place], row, { read_at: row.read_at ?? this.items[place].read_at });
      return false;
    }
    if (place < 0 && this.hasMore) return false; // It belongs to a page not loaded yet.
    this.items.splice(place < 0 ? this.items.length : place, 0, row);
    if (this.items.length > KEPT && !this.#paging) {
      this.items.pop();
      this.hasMore = true;
    }
    return true;
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }
}
