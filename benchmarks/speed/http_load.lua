-- For wrk: posts fresh readings to each asset in turn, and counts the scored replies.
-- Arguments: a file of value rows, "json" or "lines", rows a request, assets, first timestamp.
local pool, format, rows, assets, first = {}, nil, nil, nil, nil
local requests, threads = 0, {}
scored = 0

function setup(thread) table.insert(threads, thread) end

function init(args)
  for line in io.lines(args[1]) do table.insert(pool, line) end
  format, rows, assets, first = args[2], tonumber(args[3]), tonumber(args[4]), tonumber(args[5])
end

function request()
  local asset, sent = requests % assets, math.floor(requests / assets) * rows
  requests = requests + 1
  local parts = {}
  for row = 1, rows do
    local time = first + sent + row
    local values = pool[(time + 997 * asset) % #pool + 1]
    parts[row] = format == "json" and '{"timestamp":' .. time .. ',"values":' .. values .. "}"
      or "m,asset=a" .. asset .. " " .. values .. " " .. time .. "000000000"
  end
  if format ~= "json" then return wrk.format("POST", "/write", {}, table.concat(parts, "\n")) end
  local body = rows == 1 and parts[1] or "[" .. table.concat(parts, ",") .. "]"
  local path = "/v1/assets/a" .. asset .. "/readings"
  return wrk.format("POST", path, {["Content-Type"] = "application/json"}, body)
end

function response(status, _, body)
  if status == 204 then scored = scored + rows end
  local at = status == 200 and body:find('"scored"', 1, true)
  while at do scored, at = scored + 1, body:find('"scored"', at + 1, true) end
end

function done(summary, latency)
  local seconds = summary.duration / 1e6
  print("result", threads[1]:get("scored"), seconds, latency:percentile(99) / 1e3)
end
