---The process that plans one large function for the CPU, and prints the seconds and the most bytes
---that it took. It is given the function's form and its number of operations.
local form, operations = ...
local lt = require "lunatile"

local count, forms = math.tointeger(operations), {}

function forms.chain(x)
  for i = 1, count // 2 do
    x = lt.sin(x) + i
  end
  return x
end

function forms.reductions(x)
  for _ = 1, count // 4 do
    x = lt.sin(x - x:mean(0, { keep = true }))
    x = x:permute { 1, 0 }
  end
  return x
end

---All its terms are computed before any is used.
function forms.wide(x)
  local terms = {}
  for i = 1, count // 2 do
    terms[i] = x * i
  end
  for i = 1, #terms - 1 do
    terms[#terms + 1] = terms[2 * i - 1] + terms[2 * i]
  end
  return terms[#terms]
end

local function resident(field)
  local status <close> = assert(io.open "/proc/self/status")
  return 1024 * tonumber(status:read "a":match(field .. ":%s*(%d+)"))
end

local x = lt.device "cpu":tensor("f32", lt.row_major { 32, 32 })
lt.fn(function(y) return y - y:mean(0) end):plan(x) -- This loads the modules.
collectgarbage()
local before, start = resident "VmRSS", lt.now()
lt.fn(forms[form]):plan(x)
print(lt.now() - start, resident "VmHWM" - before)
