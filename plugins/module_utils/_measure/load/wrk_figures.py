"""The Lua that prints wrk's figures, once it has made up for what wrk adds and what it overlooks."""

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
  local closed = e.read + math.max(e.write - (wrk.scheme == "https" and sum("empty") or 0), 0)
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
FIGURES = _TRUE_LATENCIES + _LAST_ANSWERS + _DONE
