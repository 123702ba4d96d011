---Plots measurements as SVG: speed against size, and beside it a roofline.
local args = require "lunatile.support.args"
local files = require "lunatile.support.files"
local svg = require "lunatile.algebra.svg"
local valid_text = require("lunatile.cli.common.rows").valid_text

local M = {}

M.OPTIONS = { plot = "text" }

M.USAGE = [[
  --plot FILE.svg    draw speed against size, and a roofline
]]

---@class lunatile.PlotPoint
---@field series string Points of one series share a colour.
---@field label string Shown when the pointer rests on the point.
---@field flops number
---@field bytes number
---@field seconds number

local OTHER_PICTURES = { png = true, jpg = true, jpeg = true, gif = true, pdf = true, eps = true }

-- In pixels.
local WIDTH, HEIGHT, LEFT, TOP, GAP, LINE = 400, 300, 70, 62, 90, 18
local COLOURS = {
  "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7b3294", "#777777",
}

---@param text string
---@param most integer? Characters to keep.
---@return string
local function escaped(text, most)
  text = valid_text(text):gsub("%c", " "):gsub("\u{fffe}", " "):gsub("\u{ffff}", " ")
  if most and utf8.len(text) > most then
    text = text:sub(1, utf8.offset(text, most - 2) - 1) .. "..."
  end
  return svg.escaped(text)
end

---A logarithmic axis over whole decades.
---@class lunatile.PlotAxis
---@field low integer
---@field high integer
---@field at fun(value: number): number The pixel.

---@param points table[]
---@param key string
---@param from number The pixel of the lowest value.
---@param length number
---@return lunatile.PlotAxis
local function axis(points, key, from, length)
  local least, most = points[1] and points[1][key] or 1, 0
  for _, point in ipairs(points) do
    least, most = math.min(least, point[key]), math.max(most, point[key])
  end
  local low = math.floor(math.log(least, 10))
  local high = math.floor(math.log(math.max(most, least), 10)) + 1
  return {
    low = low, high = high,
    at = function(value) return from + length * (math.log(value, 10) - low) / (high - low) end,
  }
end

---Decades, with 2 and 5 between them where there is room.
---@param scale lunatile.PlotAxis
---@return number[]
local function ticks(scale)
  local decades, values = scale.high - scale.low, {}
  for decade = scale.low, scale.high, (decades + 6) // 7 do
    for _, factor in ipairs(decades <= 2 and decade < scale.high and { 1, 2, 5 } or { 1 }) do
      values[#values + 1] = factor * 10.0 ^ decade
    end
  end
  return values
end

---@param value number
---@return string
local function tick_text(value)
  local fixed = value > 0.0005 and value < 50000
  return fixed and ("%g"):format(value) or (("%.0e"):format(value):gsub("e%+?(%-?)0?", "e%1"))
end

---@alias lunatile.PlotAdd fun(format: string, ...: any)

---@param add lunatile.PlotAdd
---@param left number
---@param x lunatile.PlotAxis
---@param y lunatile.PlotAxis
---@param heading string
---@param x_name string
local function draw_frame(add, left, x, y, heading, x_name)
  local bottom, middle = TOP + HEIGHT, left + WIDTH // 2
  local grid = '<line x1="%.1f" y1="%.1f" x2="%.1f" y2="%.1f" stroke="#ddd"/>'
  for _, value in ipairs(ticks(x)) do
    add(grid, x.at(value), TOP, x.at(value), bottom)
    add('<text x="%.1f" y="%d">%s</text>', x.at(value), bottom + 16, tick_text(value))
  end
  for _, value in ipairs(ticks(y)) do
    add(grid, left, y.at(value), left + WIDTH, y.at(value))
    add('<text x="%d" y="%.1f" text-anchor="end">%s</text>', left - 6, y.at(value) + 4,
      tick_text(value))
  end
  add('<rect x="%d" y="%d" width="%d" height="%d" fill="none" stroke="#555"/>', left, TOP, WIDTH,
    HEIGHT)
  add('<text x="%d" y="%d" font-weight="bold">%s</text>', middle, TOP - 10, heading)
  add('<text x="%d" y="%d">%s</text>', middle, bottom + 36, x_name)
  add('<text transform="translate(%d %d) rotate(-90)">TFLOP/s</text>', left - 50, TOP + HEIGHT // 2)
end

---The roof is the best that these points reached, in arithmetic and in bandwidth.
---@param add lunatile.PlotAdd
---@param points table[]
---@param x lunatile.PlotAxis
---@param y lunatile.PlotAxis
---@param left number
local function draw_roofline(add, points, x, y, left)
  local speed, bandwidth = 0, 0
  for _, point in ipairs(points) do
    speed = math.max(speed, point.speed)
    bandwidth = math.max(bandwidth, point.speed / point.intensity)
  end
  local heading = ("Roofline: best seen, %.3g TFLOP/s and %.4g GB/s"):format(speed, bandwidth * 1e3)
  draw_frame(add, left, x, y, #points > 0 and heading or "Nothing was timed",
    "operations for each byte")
  if #points == 0 then
    return
  end
  local start = math.max(10.0 ^ x.low, 10.0 ^ y.low / bandwidth)
  add('<polyline points="%.1f,%.1f %.1f,%.1f %.1f,%.1f" fill="none" stroke="#222"/>', x.at(start),
    y.at(start * bandwidth), x.at(speed / bandwidth), y.at(speed), x.at(10.0 ^ x.high), y.at(speed))
end

---Points that do no arithmetic, or took no time, are left out.
---@param title string
---@param measurements lunatile.PlotPoint[]
---@return string
function M.svg(title, measurements)
  local points, series, colours = {}, {}, {}
  for _, it in ipairs(measurements) do
    if it.flops > 0 and it.bytes > 0 and it.seconds > 0 then
      if not colours[it.series] then
        series[#series + 1] = it.series
        colours[it.series] = COLOURS[math.min(#series, #COLOURS)]
      end
      points[#points + 1] = {
        flops = it.flops, intensity = it.flops / it.bytes, speed = it.flops / it.seconds / 1e12,
        colour = colours[it.series], label = it.label,
      }
    end
  end
  if #series > #COLOURS then
    series[#COLOURS] = ("%d others"):format(#series - #COLOURS + 1)
  end

  local elements = {}
  local function add(format, ...) elements[#elements + 1] = format:format(...) end
  local right, listed = LEFT + WIDTH + GAP, math.min(#series, #COLOURS)
  local width, height = right + WIDTH + 30, TOP + HEIGHT + 52 + (listed + 1) // 2 * LINE
  local y = axis(points, "speed", TOP + HEIGHT, -HEIGHT)
  local size = axis(points, "flops", LEFT, WIDTH)
  local intensity = axis(points, "intensity", right, WIDTH)
  add('<text x="%d" y="24" font-size="15">%s</text>', width // 2, escaped(title, 110))
  draw_frame(add, LEFT, size, y, "Speed against size", "operations in the problem")
  draw_roofline(add, points, intensity, y, right)
  for _, point in ipairs(points) do
    for _, x in ipairs { size.at(point.flops), intensity.at(point.intensity) } do
      add('<circle cx="%.1f" cy="%.1f" r="3.5" fill="%s" fill-opacity="0.8"><title>%s: '
        .. "%.4g TFLOP/s</title></circle>", x, y.at(point.speed), point.colour,
        escaped(point.label), point.speed)
    end
  end
  for i = 1, listed do
    local x, top = i % 2 == 1 and LEFT or right, TOP + HEIGHT + 40 + (i + 1) // 2 * LINE
    add('<circle cx="%d" cy="%d" r="4" fill="%s"/>', x + 4, top - 4, COLOURS[i])
    add('<text x="%d" y="%d" text-anchor="start">%s</text>', x + 14, top, escaped(series[i], 56))
  end
  return svg.document(width, height, "sans-serif", 12, elements)
end

---@class lunatile.Drawing
---@field add fun(self: lunatile.Drawing, row: table, series: string?) If it was timed.

---Gathers points, and writes the file when closed, so an interrupted run keeps its plot. A path
---that cannot be written is refused now, rather than after the run.
---@param values {plot: string?} Without a path, nothing is written.
---@param title string
---@return lunatile.Drawing
function M.open(values, title)
  local path = values.plot
  local suffix = path and path:lower():match "%.(%a+)$"
  if OTHER_PICTURES[suffix] then
    args.fail("--plot draws only SVG, so %s cannot be a %s file", path, suffix:upper())
  end
  local draft, points = path and files.draft(path), {}
  local function add(_, row, series)
    points[#points + 1] = row.time_us and row.bytes and {
      series = series or row.name .. " " .. row.types, label = row.name .. " " .. row.sizes,
      flops = row.flops, bytes = row.bytes, seconds = row.time_us / 1e6,
    } or nil
  end
  return setmetatable({ add = add }, {
    __close = function(_, failure)
      local _ <close> = draft
      if path and (#points > 0 or not failure) then
        files.replace("plot", path, function(write) write(M.svg(title, points)) end, draft)
      end
    end,
  })
end

return M
