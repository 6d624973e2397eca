// Server-sent events over fetch, since EventSource cannot send an Authorization header.

// HTTP/1.1 gives all of a browser's tabs six connections to a host, and a stream keeps one busy.
// Four may stay open. Any further stream only visits: it catches up, then frees the connection.
const SEATS = 4;
const VISIT = 500;
const BETWEEN_VISITS = 2_500;

const FIRST_RETRY = 500;
const LONGEST_RETRY = 30_000;
// Several of the daemon's keep-alive comments. A dead link can look open for much longer.
const LONGEST_SILENCE = 70_000;

const seatsOnThisPage = new Set();

/** Runs `work(true)` holding one of the server's seats, or `work(false)` if all are taken. */
async function withSeat(server, work) {
  for (let number = 0; number < SEATS; number++) {
    const name = `tocsin:stream:${number}:${server}`;
    if (seatsOnThisPage.has(name)) continue;
    const sit = () => work(true).then(() => true);
    seatsOnThisPage.add(name);
    try {
      // Locks count the other tabs too, but exist only in a secure context.
      const sat = navigator.locks
        ? await navigator.locks.request(name, { ifAvailable: true }, (lock) => lock && sit())
        : await sit();
      if (sat) return;
    } finally {
      seatsOnThisPage.delete(name);
    }
  }
  await work(false);
}

/** Yields `{id, event, data}`, and calls `onBytes` whenever anything at all arrives. */
export async function* readEvents(body, onBytes) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  let fields = {};
  for (let chunk; !(chunk = await reader.read()).done; ) {
    onBytes();
    const lines = chunk.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop();
    for (const line of lines) {
      const [, name, value] = /^([^:\r]*):? ?(.*?)\r?$/s.exec(line);
      if (name === "data" && "data" in fields) fields.data += `\n${value}`;
      else if (name) fields[name] = value;
      else if (!line.startsWith(":")) {
        yield fields;
        fields = {};
      }
    }
  }
}

function pause(milliseconds, signal) {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, signal.aborted ? 0 : milliseconds);
    signal.addEventListener("abort", end);
  });
}

/** Keeps an inbox up to date, from its first page on, for as long as it is started. */
export class Stream {
  #api;
  #inbox;
  #running = null;
  #failures = 0;

  constructor(api, inbox) {
    this.#api = api;
    this.#inbox = inbox;
  }

  /** Connects now, even in the middle of a wait. A healthy stream is left alone. */
  start() {
    if (this.#running && !this.#failures) return;
    this.stop();
    this.#failures = 0;
    this.#running = new AbortController();
    this.#run(this.#running.signal);
  }

  stop() {
    this.#running?.abort();
    this.#running = null;
  }

  async #run(stopped) {
    while (!stopped.aborted) {
      let rest = 0;
      try {
        if (this.#inbox.cursor === null) await this.#inbox.load(stopped);
        await withSeat(this.#api.server, async (seated) => {
          await this.#listen(seated, stopped);
          if (!seated) rest = BETWEEN_VISITS;
        });
      } catch (error) {
        if (stopped.aborted) return;
        this.#failures++;
        // Whoever is at the screen now may not be the one whose rows these are.
        if (error.code === "unauthorized") this.#inbox.clear(error);
        else this.#inbox.interrupted(error);
      }
      // Jitter spreads out the crowd that a restarted daemon would otherwise meet.
      const ceiling = Math.min(FIRST_RETRY * 2 ** this.#failures, LONGEST_RETRY);
      await pause(rest || ceiling * (0.5 + Math.random() / 2), stopped);
    }
  }

  async #listen(seated, stopped) {
    const hangUp = new AbortController();
    const signal = AbortSignal.any([stopped, hangUp.signal]);
    let timer;
    const hangUpIn = (milliseconds) => {
      clearTimeout(timer);
      timer = setTimeout(() => hangUp.abort(), milliseconds);
    };
    try {
      hangUpIn(LONGEST_SILENCE);
      const headers = { Accept: "text/event-stream", "Last-Event-ID": this.#inbox.cursor };
      const { body } = await this.#api.open("stream", { headers, signal });
      const onBytes = () => hangUpIn(seated ? LONGEST_SILENCE : VISIT);
      for await (const { id, event, data } of readEvents(body, onBytes)) {
        if (stopped.aborted) return;
        this.#failures = 0;
        if (id) this.#inbox.cursor = id;
        if (data) this.#inbox.apply(event, JSON.parse(data));
        if (this.#inbox.cursor === null) return;
      }
    } catch (error) {
      if (!hangUp.signal.aborted) throw error;
    } finally {
      clearTimeout(timer);
      hangUp.abort();
    }
  }
}
