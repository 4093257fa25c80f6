// A load for benchmark_command. Put your own journey into the default function, and keep the rest.
import http from "k6/http";
import { Counter, Trend } from "k6/metrics";

const env = __ENV;
const seconds = Number(env.HOTPATH_DURATION);
const users = Number(env.HOTPATH_CONNECTIONS);
const rate = Number(env.HOTPATH_RATE);
const good = new Counter("good");
const failed = new Counter("failed");
const latency = new Trend("latency");

// k6 takes whole numbers, so the rate is given for 1,000 seconds.
const paced = {
  executor: "constant-arrival-rate",
  rate: Math.round(rate * 1000),
  timeUnit: "1000s",
  preAllocatedVUs: users,
};
const flatOut = { executor: "constant-vus", vus: users };

export const options = {
  scenarios: { load: { ...(rate ? paced : flatOut), duration: `${seconds}s`, gracefulStop: "0s" } },
  noConnectionReuse: env.HOTPATH_KEEPALIVE === "false",
  insecureSkipTLSVerify: env.HOTPATH_CHECK_CERTIFICATES === "false",
  maxRedirects: 0,
  summaryTrendStats: ["p(50)", "p(90)", "p(99)"],
};

export function setup() {
  return { startedAt: Date.now() / 1000 };
}

function count(answer) {
  if (answer.status >= 200 && answer.status < 300) {
    good.add(1);
    latency.add(answer.timings.blocked + answer.timings.duration);
  } else {
    failed.add(1);
  }
}

// The rate counts calls of this function. If it sends several requests, divide the rate above by their number.
export default function () {
  count(http.get(env.HOTPATH_URL, { timeout: `${env.HOTPATH_TIMEOUT}s` }));
}

export function handleSummary(data) {
  const value = (metric, name) => data.metrics[metric]?.values[name] ?? 0;
  const result = {
    requests: value("good", "count"),
    failed: value("failed", "count"),
    seconds,
    started_at: data.setup_data.startedAt,
    latency_ms: { p50: value("latency", "p(50)"), p90: value("latency", "p(90)"), p99: value("latency", "p(99)") },
  };
  return { [env.HOTPATH_RESULT]: JSON.stringify(result) };
}
