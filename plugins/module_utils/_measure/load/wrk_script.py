"""The Lua that tells wrk what to send and when."""

from __future__ import annotations

from .request import HttpRequest
from .run import Load
from .wrk_figures import FIGURES

# A socket takes so much in one write.
_SMALL_REQUEST_BYTES = 2**14
_SHARED = """
local ffi = require("ffi")
ffi.cdef[[
  typedef struct { long seconds, microseconds; } moment;
  int gettimeofday(moment *, void *);
  int usleep(unsigned int);
  typedef struct { void *thread, *loop, *address; uint64_t connections; } thread_head;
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
calls, counted, awaited, redirects, slow, empty, latencies = 0, 0, 0, 0, 0, 0, {}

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
  awaited = due < stop_at and now() < stop_at and 1 or 0
  return awaited == 1 and turn or nil
end)

function response(status)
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
  -- Here, so that a short connection is opened when its request is due.
  await(turn + thread_count)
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
    return values + _SHARED + (_AT_A_RATE if load.rate else _AT_FULL_SPEED) + FIGURES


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
