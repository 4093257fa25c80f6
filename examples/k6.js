// A load for benchmark_command. Put your own journey into the default function, and keep the rest.
import { sleep } from "k6";
import exec from "k6/execution";
import http from "k6/http";
import { Counter, Trend } from "k6/metrics";

const env = __ENV;
const seconds = Number(env.HOTPATH_DURATION);
const users = Number(env.HOTPATH_CONNECTIONS);
const rate = Number(env.HOTPATH_RATE);
const good = new Counter("good");
const failed = new Counter("failed");
const latency = new Trend("latency");

export const options = {
  scenarios: { load: { executor: "constant-vus", vus: users, duration: `${seconds}s`, gracefulStop: "0s" } },
  noConnectionReuse: env.HOTPATH_KEEPALIVE === "false",
  insecureSkipTLSVerify: env.HOTPATH_CHECK_CERTIFICATES === "false",
  maxRedirects: 0,
  summaryTrendStats: ["p(50)", "p(90)", "p(99)"],
};

export function setup() {
  return { startedAt: Date.now() / 1000 };
}

// Waits until this call is due, and returns by how many milliseconds it is late. k6's own arrival rate would drop
// the calls that fall due during a stall, and so hide it.
function awaitTurn() {
  if (!rate) return 0;
  const turn = exec.vu.iterationInScenario * users + exec.vu.idInTest - 1;
  const early = exec.scenario.startTime + (1000 * turn) / rate - Date.now();
  if (early > 0) sleep(early / 1000);
  return Math.max(-early, 0);
}

function count(answer, late) {
  if (answer.status >= 200 && answer.status < 300) {
    good.add(1);
    latency.add(late + answer.timings.blocked + answer.timings.duration);
  } else {
    failed.add(1);
  }
}

// The rate counts calls of this function. If it sends several requests, divide `rate` by their number.
export default function () {
  const late = awaitTurn();
  count(http.get(env.HOTPATH_URL, { timeout: `${env.HOTPATH_TIMEOUT}s` }), late);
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
