"""The Lua that tells wrk what to send and when, and prints its figures without what wrk adds and overlooks."""

from __future__ import annotations

from .request import HttpRequest
from .run import Load

# A socket takes so much in one write.
_SMALL_REQUEST_BYTES = 2**14
_SHARED = """
-- SELinux may forbid executable memory, and LuaJIT's compiler would then end wrk.
local selinux = io.open("/sys/fs/selinux/enforce")
if selinux then selinux:close(); jit.off() end
local ffi = require("ffi")
ffi.cdef[[
  typedef struct { long seconds, microseconds; } moment;
  int gettimeofday(moment *, void *);
  int usleep(unsigned int);
  typedef struct { void *thread; int *loop; void *address; uint64_t connections; } thread_head;
]]
local function unknown_wrk()
  io.stderr:write("This wrk keeps its figures in an unknown way. Install wrk 4, or set tool to h2load.")
  os.exit(1)
end
local moment = ffi.new("moment")
local function now()
  ffi.C.gettimeofday(moment, nil)
  return tonumber(moment.seconds) + tonumber(moment.microseconds) / 1e6
end

local threads, texts = {}, {}
local begin, count_from, stop_at
calls, counted, awaited, redirects, slow, empty, unused, latencies = 0, 0, 0, 0, 0, 0, 0, {}

local function note(into, microseconds, count)
  -- Three digits keep the table small.
  local unit = 10 ^ math.max(math.floor(math.log10(math.max(microseconds, 1))) - 2, 0)
  local value = math.floor(microseconds / unit + 0.5) * unit
  into[value] = (into[value] or 0) + count
end

function setup(thread)
  -- wrk rounds the connections down to a multiple of its threads.
  if #threads < connections % thread_count then
    local own = ffi.cast("thread_head **", thread)[0]
    if own.connections ~= math.floor(connections / thread_count) then unknown_wrk() end
    own.connections = own.connections + 1
  end
  if address then thread.addr = wrk.lookup(address, wrk.port or wrk.scheme)[1] end
  thread:set("id", #threads)
  table.insert(threads, thread)
end

function init(args)
  begin, count_from, stop_at = tonumber(args[1]), tonumber(args[2]), tonumber(args[3])
  for index, one in ipairs(mix) do texts[index] = wrk.format(one.method, one.path, one.headers, one.body) end
  ready_at = now()
  -- By wrk's own clock the threads stop up to 100 ms apart, and the first one's connections may hold up the rest.
  if args[4] then stop_at = ready_at + tonumber(args[4]) end
end

-- wrk calls the first thread's hook once before the load, to check what it returns.
local function hook(next_turn)
  local checked = false
  return function()
    if id == 0 and not checked then checked = true; return texts[1] end
    local turn = next_turn()
    if turn then calls = calls + 1; return texts[order[turn % #order + 1]] end
    wrk.thread:stop()
    empty = empty + 1
    return ""
  end
end
"""
# No response() hook: it would make wrk copy every answer, and so become the bottleneck.
_AT_FULL_SPEED = """
request = hook(function()
  local time = now()
  if time >= stop_at then return nil end
  if time >= count_from then counted = counted + 1 end
  return calls + math.floor(id * #order / thread_count)
end)
"""
# The hooks are not told which connection they serve. With one to a thread, an answer belongs to the last request.
_AT_A_RATE = """
ffi.cdef("int shutdown(int, int);")
local NO_MORE_WRITES = 1
local turn, due

-- A server may give a short connection a worker until we close it, as gunicorn does. So none stays open during a wait.
local function hang_up()
  -- A thread's event loop begins with its highest descriptor, which here is its only one.
  local descriptor = ffi.cast("thread_head **", wrk.thread)[0].loop[0]
  ffi.C.shutdown(descriptor, NO_MORE_WRITES)
end

local function announces_close(headers)
  for name, value in pairs(headers) do
    if name:lower() == "connection" then return value:lower():find("close") end
  end
end

local function await(next_turn)
  turn, due = next_turn, begin + next_turn / rate
  while true do
    local left = math.min(due, stop_at) - now()
    if left <= 0 then return end
    ffi.C.usleep(math.ceil(math.min(left, 0.5) * 1e6))
  end
end

request = hook(function()
  if not turn then
    -- wrk has connected already. It will fail to write, and connect anew.
    if connections_are_short then hang_up(); unused = 1 end
    local missed = (math.min(now(), count_from) - begin) * rate
    await(id + thread_count * math.max(math.ceil((missed - id) / thread_count), 0))
  end
  awaited = due < stop_at and now() < stop_at and 1 or 0
  return awaited == 1 and turn or nil
end)

function response(status, headers)
  local time = now()
  awaited = 0
  if status >= 300 then
    if status < 400 then redirects = redirects + 1 end
  elseif time - due > timeout then
    slow = slow + 1
  elseif time >= count_from then
    note(latencies, (time - due) * 1e6, 1)
    if time < stop_at then counted = counted + 1 end
  end
  if announces_close(headers) then hang_up() end
  -- Here, so that a short connection is opened when its request is due.
  await(turn + thread_count)
end
"""
MARK = "hotpath-figures "
# wrk adds samples for the requests that a slow one might have held up (stats_correct in its stats.c). Each value gets
# the counts of all that lie a multiple of one interval above it, so one subtraction takes that back. Reading the
# table through wrk's own functions would take quadratic time.
_TRUE_LATENCIES = """
ffi.cdef("typedef struct { uint64_t count, limit, min, max, data[1]; } stats;")

local function note_true_latencies(into, summary, latency)
  local stats, each = ffi.cast("stats **", latency)[0], math.floor(summary.requests / connections)
  local interval, most = each > 0 and math.floor(summary.duration / each) or math.huge, latency.max
  if tonumber(stats.max) ~= most then unknown_wrk() end
  local counts, total = ffi.cast("uint64_t *", stats.data), 0
  for value = math.min(latency.min, most), most do
    local count = tonumber(counts[value])
    if value > interval and value + interval <= most then count = count - tonumber(counts[value + interval]) end
    if count > 0 then note(into, value, count); total = total + count end
  end
  if total > summary.requests then unknown_wrk() end
end
"""
# wrk knows only of requests that were answered. Its sockets are still open here, so the others are waited for.
_LAST_ANSWERS = """
ffi.cdef[[
  typedef struct {
    uint8_t state, before_times[43];
    uint32_t sent_ms_ago, unused, received_ms_ago, heard_ms_ago, before_segments[24], segments_sent;
  } tcp_info;
  int getsockopt(int, int, int, void *, unsigned int *);
  long recv(int, void *, size_t, int);
  int close(int);
]]
local TCP, TCP_INFO, CONNECTING, PEEK_AT_ONCE, NOTHING_YET = 6, 11, 2, 0x42, 11
-- The kernel's times are in ticks of up to 10 ms. No server closes an idle connection within the second of these.
local LEAST_TIMED_MS, LEAST_IDLE_MS = 20, 250
local info, size, byte = ffi.new("tcp_info"), ffi.new("unsigned int[1]"), ffi.new("char[1]")

local function is_tcp(descriptor)
  size[0], info.segments_sent = ffi.sizeof(info), 1
  return ffi.C.getsockopt(descriptor, TCP, TCP_INFO, info, size) == 0
end

-- Returns the number of requests that get no answer in time.
local function await_last_answers(into, owed)
  local began, open, newest, slow = now(), {}, math.huge, 0
  for descriptor = 3, connections + thread_count + 64 do
    if is_tcp(descriptor) then open[descriptor], newest = true, math.min(newest, info.sent_ms_ago) end
  end
  -- A request that is only half written will never be answered.
  if not requests_are_small then owed = 0 end
  while true do
    local waited, stuck = now() - began, 0
    -- `owed` is too low where the server closes connections, so those that fell silent long before the end count too.
    local long_ms = newest + 1000 * (waited + (requests_are_small and 1 or timeout))
    for descriptor in pairs(open) do
      local got = ffi.C.recv(descriptor, byte, 1, PEEK_AT_ONCE)
      local is_quiet = got < 0 and ffi.errno() == NOTHING_YET
      is_tcp(descriptor)
      local ms, is_unused = info.sent_ms_ago - info.received_ms_ago, info.segments_sent == 0
      if is_quiet and (info.state == CONNECTING or not is_unused) then
        local is_silent = rate == 0 and math.min(info.sent_ms_ago, info.received_ms_ago) > long_ms
        if is_silent or info.state == CONNECTING then stuck = stuck + 1 end
      else
        -- It may hold one of the server's workers, for which the others wait.
        ffi.C.close(descriptor)
        open[descriptor] = nil
        local was_dropped = ms <= -LEAST_TIMED_MS or info.sent_ms_ago - info.heard_ms_ago < LEAST_IDLE_MS
        if not is_unused and (got > 0 or was_dropped) then owed = owed - 1 end
        if got > 0 and not is_unused and ms >= LEAST_TIMED_MS then
          if ms > 1000 * timeout then slow = slow + 1 else note(into, 1000 * ms, 1) end
        end
      end
    end
    local waiting = math.max(owed, stuck)
    if waiting == 0 or waited >= timeout then return waiting + slow end
    ffi.C.usleep(2000)
  end
end
"""
_DONE = """
function done(summary, latency)
  local function sum(name)
    local total = 0
    for _, thread in ipairs(threads) do total = total + thread:get(name) end
    return total
  end
  local e, merged, pairs_of = summary.errors, {}, {}
  -- Over TLS, the empty request with which a thread stops is a failed write.
  local closed = e.read + math.max(e.write - sum("unused") - (wrk.scheme == "https" and sum("empty") or 0), 0)
  local hung = await_last_answers(merged, rate > 0 and sum("awaited") or sum("calls") - summary.requests - closed)
  if rate == 0 then note_true_latencies(merged, summary, latency) end
  for _, thread in ipairs(threads) do
    for value, count in pairs(thread:get("latencies")) do note(merged, value, count) end
  end
  for value, count in pairs(merged) do table.insert(pairs_of, string.format("[%.0f, %.0f]", value, count)) end
  io.write('\\nhotpath-figures {"latencies": [', table.concat(pairs_of, ", "), "]")
  for name, value in pairs({
    ready_at = threads[#threads]:get("ready_at"), microseconds = summary.duration, answers = summary.requests,
    bytes = summary.bytes, connect = e.connect, closed = closed, status = e.status, timeout = e.timeout, hung = hung,
    calls = sum("calls"), counted = sum("counted"), redirects = sum("redirects"), slow = sum("slow"),
  }) do io.write(string.format(', "%s": %.6f', name, value)) end
  io.write("}\\n")
end
"""


def script(load: Load) -> str:
    mix = ",\n".join(_table(request, load.keepalive) for request in load.mix.requests)
    order = ", ".join(str(index + 1) for index in load.mix.order())
    values = f"local mix = {{\n{mix}\n}}\nlocal order = {{{order}}}\n"
    values += f"local thread_count, rate, timeout = {load.threads}, {load.rate or 0}, {load.timeout}\n"
    values += f"local address = {_quoted(load.address.encode()) if load.address else 'nil'}\n"
    is_small = all(len(one.body or b"") <= _SMALL_REQUEST_BYTES for one in load.mix.requests)
    values += f"local connections, requests_are_small = {load.connections}, {str(is_small).lower()}\n"
    values += f"local connections_are_short = {str(load.has_short_connections).lower()}\n"
    return values + _SHARED + (_AT_A_RATE if load.rate else _AT_FULL_SPEED) + _TRUE_LATENCIES + _LAST_ANSWERS + _DONE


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
