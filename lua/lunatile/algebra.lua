---The layout algebra's public names. lua/types/algebra.lua describes those that C defines.
local core = require "lunatile.core"

---@class lunatile
local lt = core.algebra

return lt
