// Sends changes of preferences one at a time, so that the last choice is the one that stays.

export class Saves {
  #api;
  #last = Promise.resolve();
  #unsent = new Set();

  constructor(api) {
    this.#api = api;
  }

  /** Resolves once every change so far has been answered. */
  get settled() {
    return this.#last;
  }

  add(patch) {
    const saving = new Promise((resolve) => {
      const send = () => {
        if (!this.#unsent.delete(send)) return;
        resolve(this.#api.call("PATCH", "preferences", { body: patch, keepalive: true }));
      };
      this.#unsent.add(send);
      this.#last.then(send);
    });
    this.#last = Promise.allSettled([this.#last, saving]).then(() => {});
    return saving;
  }

  /** Sends at once all that is waiting, since the page may be about to go. */
  flush() {
    for (const send of this.#unsent) send();
  }
}
