---The layout algebra's public names.
---@class lunatile
local lt = {}

return lt
