// The preferences: loading them, and saving each change as it is made. Each section is a function
// of this form, which returns an element and paints it through `onPaint`.

import { delivery, pause } from "./delivery.js";
import { failure, h, hasFocus, skeleton } from "./dom.js";
import { grid } from "./grid.js";
import { highlights } from "./highlights.js";
import { digestTime, quietHours, timeZone } from "./schedule.js";

const SECTIONS = [delivery, pause, grid, digestTime, quietHours, timeZone, highlights];

export class Preferences {
  element = h("div", { class: "view preferences", tabindex: -1 });
  scroller = this.element;
  values = null;
  pushState = "off";

  #painters = [];
  #waiting = 0;
  #changes = 0;
  #loading = null;
  #hasFailed = false;
  #drawnFor = null;

  /** `options` has `media` (null for all), `attempt(promise)`, which reports a failure, and `saved()`. */
  constructor(client, text, options) {
    this.client = client;
    this.text = text;
    this.options = options;
  }

  async load() {
    this.#painters = [];
    this.#drawnFor = null;
    this.#hasFailed = false;
    this.element.replaceChildren(skeleton(this.text.loading));
    const fetching = this.client.preferences();
    const loading = (this.#loading = Promise.allSettled([fetching, this.refreshPush()]));
    const [{ value, reason }] = await loading;
    if (loading !== this.#loading) return;
    if (value) {
      this.values = value;
      this.#draw();
    } else {
      const retry = () => {
        this.element.focus();
        this.load();
      };
      this.#hasFailed = true;
      this.element.replaceChildren(failure(reason, this.text, retry));
    }
  }

  /** Catches up with what was changed elsewhere. */
  async refresh() {
    if (this.#hasFailed) return this.load();
    const changesBefore = this.#changes;
    const values = await this.client.preferences().catch(() => null);
    if (values && this.#changes === changesBefore) this.values = values;
    if (this.#drawnFor && this.#drawnFor !== this.#shape) this.#draw();
    else this.paint();
  }

  /** What decides which controls there are. It changes when a contact is made or removed. */
  get #shape() {
    return JSON.stringify([this.media, this.values.contacts]);
  }

  #draw() {
    const focused = hasFocus(this.element);
    this.#painters = [];
    this.#drawnFor = this.#shape;
    this.element.replaceChildren(...SECTIONS.map((section) => section(this)));
    this.paint();
    if (focused) this.element.focus();
  }

  async refreshPush() {
    this.pushState = await this.client.pushState().catch(() => "unsupported");
    this.paint();
  }

  /** Those of the page's media that can reach this user, in any category. */
  get media() {
    const offered = Object.values(this.values.labels).flatMap((label) => label.media);
    return (this.options.media ?? Object.keys(this.values)).filter((medium) => offered.includes(medium));
  }

  /** A medium's name, or with "Column" its heading. The daemon names those that take contacts. */
  nameOf(medium, suffix = "") {
    return this.text[medium + suffix] ?? this.values.contacts[medium]?.label ?? medium;
  }

  onPaint(painter) {
    this.#painters.push(painter);
  }

  paint() {
    // While changes are on their way, the controls are ahead of the last reply.
    if (!this.#waiting) for (const paint of this.#painters) paint(this.values);
  }

  /** Reads nothing first, so that it can still be sent as the user leaves the page. */
  save(patch) {
    return this.#follow(this.#send(patch));
  }

  /** Resets a field. In a workspace that uncovers the general value, so `none` is put over it. */
  switchOff(field, isOn, none) {
    const cover = () => isOn(this.values[field]) && this.#send({ [field]: none });
    return this.#follow(this.#send({ [field]: null }).then(cover));
  }

  async #send(patch) {
    this.values = await this.client.setPreferences(patch);
  }

  async #follow(saving) {
    this.#changes++;
    this.#waiting++;
    const succeeded = await this.options.attempt(saving);
    this.#waiting--;
    this.paint();
    if (succeeded && !this.#waiting) this.options.saved();
    return succeeded;
  }
}
