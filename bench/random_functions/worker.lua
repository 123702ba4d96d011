---Runs the scripts that run.py sends, each after a line with "fused" or "eager" and its length. It
---answers with a line of each tensor's type and shape, and then the values as f64.
local lt = require "lunatile"
local core = require "lunatile.core"

local cpu = lt.device "cpu"
local WRAPS = { fused = lt.fn, eager = function(f) return f end }

---@param tensor lunatile.Tensor
---@return string
local function encode(tensor)
  local shape, size = tensor:shape(), tensor:layout():size()
  local heading = ("%s %s\n"):format(tensor:type(), table.concat(shape, " "))
  if size == 0 then
    return heading
  end
  local host <close> = cpu:tensor(tensor:type(), tensor:layout(), { zero = false })
  local wide <close> = cpu:tensor("f64", shape[1] and lt.row_major(shape) or tensor:layout())
  core.transfer(host, tensor)
  return heading .. lt.copy(wide, host):bytes()
end

local function run(script, wrap)
  local parts = {}
  for _, group in ipairs { assert(load(script .. "return results, buffers", "=script"))(wrap) } do
    for _, tensor in ipairs(group) do
      tensor:device():synchronize()
      parts[#parts + 1] = encode(tensor)
    end
  end
  return table.concat(parts)
end

for line in io.lines() do
  local way, length = line:match "(%a+) (%d+)"
  local ok, answer = pcall(run, io.read(tonumber(length)), WRAPS[way])
  answer = tostring(answer)
  io.stdout:write(ok and answer .. "done\n" or ("error %d\n"):format(#answer) .. answer):flush()
end
