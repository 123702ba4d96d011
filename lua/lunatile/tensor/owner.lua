---A table that frees the tensors and graphs in it when it is closed.
local args = require "lunatile.support.args"

local metatable = {
  __close = function(values)
    for _, value in pairs(values) do
      if args.class(value) == "Tensor" or args.class(value) == "Graph" then
        value:free()
      end
    end
  end,
}

---@return table
return function() return setmetatable({}, metatable) end
