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
  -- Debian's NumPy is for its own Python, which may not be the first on the path.
  local python = os.execute "python3 -c 'import numpy' 2>/dev/null" and "python3"
    or "/usr/bin/python3"
  local script = request.root .. "/bench/random_functions/run.py"
  if not os.execute(shell.command { python, "-B", script, request.build .. "/lunatile", first,
    count, device }) then
    error("not all passed", 0)
  end
end
