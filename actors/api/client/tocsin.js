// The entry point: defines <tocsin-bell>, and exports the client for pages that draw their own.

import { TocsinBell } from "./bell.js";

export { TocsinError } from "./api.js";
export { Tocsin } from "./client.js";
export { TocsinBell };

if (!customElements.get("tocsin-bell")) customElements.define("tocsin-bell", TocsinBell);
