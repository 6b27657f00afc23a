// Makes each [method, message] call of those given as JSON, and prints the deliveries that failed.
import { Analytics } from "@segment/analytics-node";

const analytics = new Analytics({ writeKey: process.env.ARMWISE_APP_KEY, host: process.env.ARMWISE_URL });
const failures = [];
analytics.on("error", (error) => failures.push(String(error.reason)));

for (const [method, message] of JSON.parse(process.argv[2])) {
  analytics[method](message);
}
await analytics.closeAndFlush({ timeout: 60_000 });
console.log(JSON.stringify(failures));
