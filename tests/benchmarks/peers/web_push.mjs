// Node's web-push, with its token signed once and one pool of kept-alive connections.

import { readFileSync } from "node:fs";
import { Agent } from "node:https";
import { json } from "node:stream/consumers";
import { getVapidHeaders, sendNotification } from "web-push";

const job = await json(process.stdin);
const options = {
  TTL: job.ttl,
  agent: new Agent({ keepAlive: true, maxSockets: job.in_flight, ca: readFileSync(job.ca_file) }),
  headers: getVapidHeaders(job.origin, job.subject, job.public_key, job.private_key, "aes128gcm"),
};
const waiting = job.subscriptions.values();

async function work() {
  for (const subscription of waiting) await sendNotification(subscription, job.payload, options);
}

const together = (task) => Promise.all(Array.from({ length: job.in_flight }, task));

await together(() => sendNotification(job.warm_up, "hello", options));
console.log(Date.now() / 1000);
await together(work);
options.agent.destroy();
