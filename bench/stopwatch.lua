---Adds up the time that is spent in NVRTC, and in loading what it made, until it is closed.
local lt = require "lunatile"
local core = require "lunatile.core"

---@return {seconds: number, compilations: integer} watch Hits in the cache are no compilations.
return function()
  local compile, load_kernel = core.compile, core.load_kernel
  local watch = { seconds = 0, compilations = 0 }
  local function timed(action, ...)
    local start = lt.now()
    local result = action(...)
    watch.seconds = watch.seconds + lt.now() - start
    return result
  end
  function core.load_kernel(...) return timed(load_kernel, ...) end
  function core.compile(...)
    local outcomes = timed(compile, ...)
    for _, outcome in ipairs(outcomes) do
      watch.compilations = watch.compilations + (outcome.cached and 0 or 1)
    end
    return outcomes
  end
  return setmetatable(watch,
    { __close = function() core.compile, core.load_kernel = compile, load_kernel end })
end
