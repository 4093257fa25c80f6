"""The Lua that tells wrk what to send and when, and prints its figures."""

from __future__ import annotations

from .request import HttpRequest
from .run import Load

MARK = "hotpath-figures "
_SHARED = """
local ffi = require("ffi")
ffi.cdef[[
  typedef struct { long seconds, microseconds; } moment;
  int gettimeofday(moment *, void *);
  int usleep(unsigned int);
]]
local moment = ffi.new("moment")
local function now()
  ffi.C.gettimeofday(moment, nil)
  return tonumber(moment.seconds) + tonumber(moment.microseconds) / 1e6
end

local threads, texts = {}, {}
local begin, count_from, stop_at
calls, counted, redirects, slow, empty, latencies = 0, 0, 0, 0, 0, {}

function setup(thread)
  if address then thread.addr = wrk.lookup(address, wrk.port or wrk.scheme)[1] end
  thread:set("id", #threads)
  table.insert(threads, thread)
end

function init(args)
  begin, count_from, stop_at = tonumber(args[1]), tonumber(args[2]), tonumber(args[3])
  for index, one in ipairs(mix) do texts[index] = wrk.format(one.method, one.path, one.headers, one.body) end
  -- What wrk sends where there is no request() hook.
  wrk.method, wrk.path, wrk.headers, wrk.body = mix[1].method, mix[1].path, mix[1].headers, mix[1].body
  ready_at = now()
end

-- wrk calls the first thread's hook once before the load, to check what it returns.
local function hook(next_turn)
  local checked = false
  return function()
    if id == 0 and not checked then checked = true; return texts[1] end
    local turn = next_turn()
    if turn then return texts[order[turn % #order + 1]] end
    wrk.thread:stop()
    empty = empty + 1
    return ""
  end
end

function done(summary, latency)
  local function sum(name)
    local total = 0
    for _, thread in ipairs(threads) do total = total + thread:get(name) end
    return total
  end
  local merged, pairs_of = {}, {}
  for _, thread in ipairs(threads) do
    for value, count in pairs(thread:get("latencies")) do merged[value] = (merged[value] or 0) + count end
  end
  for value, count in pairs(merged) do table.insert(pairs_of, string.format("[%.0f, %.0f]", value, count)) end
  local e = summary.errors
  -- Over TLS, the empty request with which a thread stops is a failed write.
  local closed = e.read + math.max(e.write - (wrk.scheme == "https" and sum("empty") or 0), 0)
  io.write('\\nhotpath-figures {"latencies": [', table.concat(pairs_of, ", "), "]")
  for name, value in pairs({
    ready_at = threads[#threads]:get("ready_at"), microseconds = summary.duration, answers = summary.requests,
    bytes = summary.bytes, p50 = latency:percentile(50), p90 = latency:percentile(90), p99 = latency:percentile(99),
    connect = e.connect, closed = closed, status = e.status, timeout = e.timeout,
    calls = sum("calls"), counted = sum("counted"), redirects = sum("redirects"), slow = sum("slow"),
  }) do io.write(string.format(', "%s": %.6f', name, value)) end
  io.write("}\\n")
end
"""
# No response() hook: it would make wrk copy every answer, and so become the bottleneck.
_AT_FULL_SPEED = """
request = hook(function()
  local time = now()
  if time >= stop_at then return nil end
  calls = calls + 1
  if time >= count_from then counted = counted + 1 end
  return calls + math.floor(id * #order / thread_count)
end)
"""
# The hooks are not told which connection they serve. With one to a thread, an answer belongs to the last request.
_AT_A_RATE = """
local turn, due

local function await(next_turn)
  turn, due = next_turn, begin + next_turn / rate
  while due < stop_at do
    local left = due - now()
    if left <= 0 then return end
    ffi.C.usleep(math.ceil(math.min(left, 0.5) * 1e6))
  end
end

request = hook(function()
  if not turn then
    local missed = (math.min(now(), count_from) - begin) * rate
    await(id + thread_count * math.max(math.ceil((missed - id) / thread_count), 0))
  end
  return due < stop_at and now() < stop_at and turn or nil
end)

function response(status)
  local time = now()
  if status >= 300 then
    if status < 400 then redirects = redirects + 1 end
  elseif time - due > timeout then
    slow = slow + 1
  elseif time >= count_from and time < stop_at then
    -- Three digits keep the table small.
    local microseconds = math.max((time - due) * 1e6, 1)
    local unit = 10 ^ math.max(math.floor(math.log10(microseconds)) - 2, 0)
    local value = math.floor(microseconds / unit + 0.5) * unit
    latencies[value] = (latencies[value] or 0) + 1
  end
  -- Here, so that a short connection is opened when its request is due.
  await(turn + thread_count)
end
"""


def script(load: Load, exact: bool) -> str:
    mix = ",\n".join(_table(request, load.keepalive) for request in load.mix.requests)
    order = ", ".join(str(index + 1) for index in load.mix.order())
    values = f"local mix = {{\n{mix}\n}}\nlocal order = {{{order}}}\n"
    values += f"local thread_count, rate, timeout = {load.threads}, {load.rate or 0}, {load.timeout}\n"
    values += f"local address = {_quoted(load.address.encode()) if load.address else 'nil'}\n"
    if load.rate:
        return values + _SHARED + _AT_A_RATE
    # Without a hook, wrk sends one fixed request at its fastest.
    return values + _SHARED + (_AT_FULL_SPEED if exact or len(load.mix.requests) > 1 else "")


def _table(request: HttpRequest, keepalive: bool) -> str:
    headers = ", ".join(
        f"[{_quoted(name.encode())}] = {_quoted(value.encode())}"
        for name, value in request.http1_headers(keepalive).items()
    )
    fields = {"method": request.method.encode(), "path": request.target.encode(), "body": request.body}
    texts = ", ".join(f"{name} = {_quoted(value)}" for name, value in fields.items() if value is not None)
    return f"{{{texts}, headers = {{{headers}}}}}"


def _quoted(data: bytes) -> str:
    """A Lua string of nothing but escapes, so that no byte can end it."""
    return '"' + data.decode("latin-1").translate({byte: f"\\{byte:03}" for byte in range(256)}) + '"'
