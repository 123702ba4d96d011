---The layout algebra's public names. lua/types/algebra.lua describes those that C defines.
local core = require "lunatile.core"
local lazy = require "lunatile.support.lazy"

---@class lunatile.algebra
local lt = core.algebra

lt.types = core.types

local access = lazy "lunatile.algebra.access"
lt.banks = access.banks
lt.sectors = access.sectors
lt.widest_vector = access.widest_vector
lt.find_swizzle = access.find_swizzle

lt.predicate = lazy("lunatile.algebra.predicate").new
lt.explain = lazy("lunatile.algebra.explain").explain
lt.show = lazy("lunatile.algebra.terminal").show
lt.svg = lazy("lunatile.algebra.svg").svg

for _, class in ipairs { core.classes.Layout, core.classes.Composed } do
  class.predicate, class.show, class.svg = lt.predicate, lt.show, lt.svg
end

return lt
