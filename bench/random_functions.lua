---Checks a range of seeded random functions against NumPy. bench/random_functions/ does the work.
local shell = require "bench.shell"

local DEVICES = { cpu = true, emulator = true, cuda = true }

---@param request bench.Request
return function(request)
  local first, count, device = request.names[1] or "1", request.names[2] or "2000",
    request.names[3] or "cpu"
  if not (first:find "^%d+$" and count:find "^[1-9]%d*$" and DEVICES[device])
    or request.names[4] then
    error("it takes a first seed, a count, and cpu, emulator or cuda", 0)
  end
  local command = shell.command { "python3", "-B", request.root .. "/bench/random_functions/run.py",
    request.build .. "/lunatile", first, count, device }
  if not os.execute(command) then
    error("not all passed", 0)
  end
end
