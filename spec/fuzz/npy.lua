-- The laws that npy.c checks: a file is refused by name, or gives a tensor that holds its data and
-- that saves and loads again unchanged.
local input = ...
local lt = require "lunatile"

local cpu = lt.device "cpu"

return function()
  local ok, result = pcall(cpu.load_npy, cpu, input)
  if not ok then
    assert(result:find("load_npy: cannot load " .. input, 1, true), result)
    assert(not result:find "[^ -~]", "the message holds raw bytes of the file")
    return
  end
  local tensor <close> = result
  local file <close> = assert(io.open(input, "rb"))
  local whole, data = file:read "a", tensor:bytes()
  assert(whole:find(">", 1, true) or whole:sub(#whole - #data + 1) == data, "the data changed")

  local output = os.tmpname()
  tensor:save_npy(output)
  local again <close> = cpu:load_npy(output)
  os.remove(output)
  assert(again:type() == tensor:type() and again:layout():shape() == tensor:layout():shape())
  assert(again:bytes() == data, "saving changed the data")
end
