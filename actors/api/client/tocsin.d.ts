// Types for tocsin.js. docs/browser.md says what each member does.

export interface Action {
  label: string;
  url: string;
}

/** An inbox row. Times are ISO 8601. */
export interface Item {
  id: number;
  event_id: number;
  user_id: string;
  workspace: string | null;
  type: string;
  category: string | null;
  title: string;
  body: string;
  url: string | null;
  data: Record<string, unknown> | null;
  channel: string | null;
  message_id: string | null;
  sender: string | null;
  sender_name: string | null;
  sender_avatar: string | null;
  image: string | null;
  actions: Action[];
  /** What `url`, `image` and the actions are relative to. Absent if that is the site's root. */
  app_url?: string;
  count: number;
  created_at: string;
  read_at: string | null;
  archived_at: string | null;
  snoozed_until: string | null;
}

export type Weekday = "monday" | "tuesday" | "wednesday" | "thursday" | "friday" | "saturday" | "sunday";

export interface Cells {
  push: boolean;
  email: boolean | "daily" | "weekly";
  sms: boolean;
  /** A medium that takes contacts, such as "telegram", is here only if the user has one. */
  [medium: string]: boolean | "daily" | "weekly" | undefined;
}

export interface Contact {
  label: string;
  can_connect: boolean;
  can_disconnect: boolean;
}

export interface QuietHours {
  start: string;
  end: string;
  mode: "hold" | "suppress";
  days?: Weekday[];
}

export interface Label {
  label: string;
  description: string | null;
  locked: boolean;
  declared: boolean;
  /** False for the chat categories of an application that has no chat. */
  used: boolean;
  media: string[];
}

export interface Preferences {
  push: boolean;
  email: boolean;
  sms: boolean;
  categories: Record<string, boolean>;
  media: Record<string, Cells>;
  labels: Record<string, Label>;
  contacts: Record<string, Contact>;
  digest: { at: string; day: Weekday };
  paused_until: string | null;
  quiet_hours: QuietHours | null;
  highlight_words: string[];
  timezone: string | null;
  timezone_usable?: false;
}

/** What is left out stays as it is, and null resets. */
type Patch<Fields> = { [Name in keyof Fields]?: Fields[Name] | null };

/** Amends a list, and keeps what was changed elsewhere meanwhile. */
export interface ListChange<Entry> {
  add?: Entry[];
  remove?: Entry[];
}

export type PreferencesPatch = Patch<{
  push: boolean;
  email: boolean;
  sms: boolean;
  categories: Patch<Preferences["categories"]>;
  media: Patch<Record<string, Patch<Cells>>>;
  digest: Patch<Preferences["digest"]>;
  paused_until: string | Date;
  quiet_hours: Patch<Omit<QuietHours, "days"> & { days: Weekday[] | ListChange<Weekday> }>;
  highlight_words: string[] | ListChange<string>;
  timezone: string;
}>;

export interface Filter {
  category?: string | string[];
  channel?: string;
  unread?: boolean;
  archived?: boolean;
  snoozed?: boolean;
}

type Listening<Events, Options> = <Name extends keyof Events>(
  name: Name,
  listener: (event: Events[Name]) => void,
  options?: boolean | Options,
) => void;

interface Emitter<Events> extends EventTarget {
  addEventListener: Listening<Events, AddEventListenerOptions> & EventTarget["addEventListener"];
  removeEventListener: Listening<Events, EventListenerOptions> & EventTarget["removeEventListener"];
}

interface List {
  /** Newest first. Each change makes a new array. */
  readonly items: readonly Item[];
  readonly hasMore: boolean;
  readonly loaded: boolean;
  readonly error: Error | null;
  loadMore(): Promise<void>;
}

export interface View extends List, Emitter<{ change: Event }> {
  close(): void;
}

export interface Inbox extends List, Emitter<{ change: Event; notification: CustomEvent<Item> }> {
  readonly unread: number;
  view(filter: Filter): View;
  markRead(ids?: number[]): Promise<void>;
  markCategoryRead(category: string): Promise<void>;
  markUnread(ids: number[]): Promise<void>;
  archive(ids?: number[]): Promise<void>;
  unarchive(ids: number[]): Promise<void>;
  snooze(ids: number[], until: Date | string): Promise<void>;
}

export type Token = string | (() => string | Promise<string>);
export type PushState = "on" | "off" | "denied" | "unsupported" | "development" | "unused";

export type Options = ({ token: Token; tokenUrl?: string } | { tokenUrl: string }) & {
  server?: string | URL;
  workspace?: string | null;
  serviceWorker?: string | null;
  development?: boolean;
};

export interface Tocsin
  extends Emitter<{
    pushchange: Event;
    preferenceschange: Event;
    userchange: Event;
    logout: CustomEvent<string | null>;
  }> {}

export class Tocsin {
  constructor(options: Options);
  readonly inbox: Inbox;
  readonly supported: boolean;
  readonly closed: boolean;
  user(): Promise<string>;
  watch(): Inbox;
  markOpened(item: Item): Promise<void>;
  preferences(): Promise<Preferences>;
  setPreferences(patch: PreferencesPatch): Promise<Preferences>;
  pushState(): Promise<PushState>;
  enable(): Promise<void>;
  disable(): Promise<void>;
  reconcile(): Promise<void>;
  connect(medium: string): Promise<string>;
  disconnect(medium: string): Promise<void>;
  renewToken(): Promise<void>;
  logout(): Promise<void>;
  close(): void;
}

export class TocsinError extends Error {
  readonly code:
    | "unsupported"
    | "denied"
    | "unconfigured"
    | "worker"
    | "push_service"
    | "unauthorized"
    | "user_changed"
    | "refused"
    | "unreachable";
  readonly status: number | null;
  /** With `denied`: the user closed the prompt, and may be asked again. */
  readonly dismissed?: boolean;
}

export interface Strings {
  categories?: Record<string, string | null>;
  [name: string]: string | ((...values: any[]) => string) | Strings["categories"];
}

declare class TocsinElement extends HTMLElement {
  readonly client: Tocsin | null;
  token: Token | null;
  strings: Strings;
}

export class TocsinBell extends TocsinElement {}
export class TocsinInbox extends TocsinElement {}
export class TocsinPreferences extends TocsinElement {}

declare global {
  interface HTMLElementTagNameMap {
    "tocsin-bell": TocsinBell;
    "tocsin-inbox": TocsinInbox;
    "tocsin-preferences": TocsinPreferences;
  }

  interface GlobalEventHandlersEventMap {
    "tocsin-notification": CustomEvent<Item>;
    "tocsin-unread": CustomEvent<number>;
    "tocsin-open": CustomEvent<Item>;
    "tocsin-action": CustomEvent<{ item: Item; action: Action }>;
  }
}

// Without this, what is not exported above would be.
export {};
