---Keeps start-up short. `lazy(module).name` is that function of a module, which loads on the first
---call, and `lazy(module)()` is the module itself. Only an init.lua uses this, and never to reach a
---room above or to hide a circle. .luarc.json has the type checker take it for `require`.
local core = require "lunatile.core"

---@param module string
---@return table<string, function>
return function(module)
  return setmetatable({}, {
    __index = function(_, name) return core.defer(function() return require(module)[name] end) end,
    __call = function() return (require(module)) end,
  })
end
