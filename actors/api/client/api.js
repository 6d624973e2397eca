// Requests to the daemon on behalf of one user, with a token that is renewed when it runs out.

const REQUEST_TIMEOUT = 15_000;

/** `code` is for programs and `message` for developers. `status` is set when the daemon refused. */
export class TocsinError extends Error {
  name = "TocsinError";

  constructor(code, message, status = null) {
    super(message);
    this.code = code;
    this.status = status;
  }
}

export function fromBase64url(text) {
  const binary = atob(text.replaceAll("-", "+").replaceAll("_", "/"));
  return Uint8Array.from(binary, (character) => character.charCodeAt(0));
}

/** Asks the application for a token, which may come as plain text or as `{"token": …}`. */
export async function fetchToken(url) {
  const signal = AbortSignal.timeout(REQUEST_TIMEOUT);
  const response = await fetch(url, { cache: "no-store", signal });
  if (!response.ok) {
    const code = [401, 403].includes(response.status) ? "unauthorized" : "unreachable";
    throw new TocsinError(code, `${url} answered ${response.status} instead of a token`);
  }
  const text = (await response.text()).trim();
  return text.startsWith("{") ? JSON.parse(text).token : text;
}

/** Whose token it is, and the workspace that it is limited to, if any. */
export function claimsOf(token) {
  try {
    const claims = JSON.parse(new TextDecoder().decode(fromBase64url(token.split(".")[1])));
    return { user: claims.sub.toString(), workspace: claims.tocsin_workspace ?? null };
  } catch {
    throw new TocsinError("unauthorized", 'the token is not a JWT with a "sub" claim');
  }
}

async function refusal(response) {
  const problem = await response.json().catch(() => ({}));
  const message = problem.detail ?? `Tocsin answered ${response.status}`;
  const code = response.status === 401 ? "unauthorized" : "refused";
  return new TocsinError(code, message, response.status);
}

export class Api {
  #supply;
  #onUser;
  #token = null;
  #user = null;
  #tokenWorkspace = null;
  #isRevoked = false;
  #abandoning = new AbortController();

  /** `onUser(user, isFirst)` hears whose the first token is, and of any token of another user. */
  constructor({ server, workspace, supply, onUser }) {
    this.server = new URL(String(server).replace(/\/*$/, "/"), document.baseURI).href;
    this.workspace = workspace;
    this.#supply = supply;
    this.#onUser = onUser;
  }

  async user() {
    if (this.#user === null) await this.#currentToken();
    return this.#user;
  }

  /** Whether it speaks for one workspace, by the page's choice or by the token's. */
  async isInWorkspace() {
    await this.#currentToken();
    return (this.workspace ?? this.#tokenWorkspace) !== null;
  }

  /** Forgets the token, and never asks for another. */
  revoke() {
    this.#token = null;
    this.#isRevoked = true;
  }

  /** Ends every request, now and from now on, but those that are meant to outlive the page. */
  abandon() {
    this.#abandoning.abort(new TocsinError("unauthorized", "the user has logged out"));
  }

  refuseIfRevoked() {
    if (this.#isRevoked) throw new TocsinError("unauthorized", "the user has logged out");
  }

  /** Drops the token in hand, and asks for the next. */
  async renewToken() {
    this.#token = null;
    await this.#currentToken();
  }

  /** Asks who is signed in. The token in hand stays, unless the application refuses a new one. */
  async confirmUser() {
    try {
      this.#token = Promise.resolve(await this.#nextToken());
    } catch (error) {
      if (error.code === "unauthorized") this.#token = null;
      throw error;
    }
  }

  /** The reply's JSON, or null when it has none. */
  async call(method, path, { body, ...options } = {}) {
    const response = await this.open(path, {
      method,
      signal: options.keepalive ? AbortSignal.timeout(REQUEST_TIMEOUT) : this.#deadline(),
      ...(body && { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } }),
      ...options,
    });
    return response.status === 204 ? null : response.json();
  }

  /** A successful response, with its body still to be read. */
  async open(path, { query = {}, headers, ...options }) {
    const url = new URL(`v1/me/${path}`, this.server);
    for (const [name, value] of Object.entries({ ...query, workspace: this.workspace })) {
      for (const each of [value ?? []].flat()) url.searchParams.append(name, each);
    }
    const send = async (token) =>
      fetch(url, {
        ...options,
        cache: "no-store",
        headers: { ...headers, Authorization: `Bearer ${await token}` },
      });

    // The daemon decides when a token has expired: this device's clock may be wrong.
    const token = this.#currentToken();
    let response = await send(token);
    if (response.status === 401) {
      if (this.#token === token) this.#token = null;
      response = await send(this.#currentToken());
    }
    if (!response.ok) throw await refusal(response);
    return response;
  }

  async vapidKey() {
    const signal = this.#deadline();
    const response = await fetch(new URL("v1/vapid-key", this.server), { cache: "no-store", signal });
    if (response.status === 404) {
      throw new TocsinError("unconfigured", "the daemon has no [push.web] key", 404);
    }
    if (!response.ok) throw await refusal(response);
    return fromBase64url((await response.json()).public_key);
  }

  #deadline() {
    return AbortSignal.any([AbortSignal.timeout(REQUEST_TIMEOUT), this.#abandoning.signal]);
  }

  #currentToken() {
    this.#token ??= this.#nextToken().catch((error) => {
      this.#token = null;
      throw error;
    });
    return this.#token;
  }

  async #nextToken() {
    this.refuseIfRevoked();
    const token = String(await this.#supply()).trim();
    this.refuseIfRevoked();
    const { user, workspace } = claimsOf(token);
    if (this.#user === null) this.#onUser((this.#user = user), true);
    // Work begun for one user must never be finished with the token of the next.
    if (this.#user !== user) {
      this.#onUser(user, false);
      throw new TocsinError("user_changed", "the new token is another user's; make a new client");
    }
    this.#tokenWorkspace = workspace;
    return token;
  }
}
