---@meta
---Tensor maps, defined in src/bind/tma.c.

---All of a tiled tensor map but its address. A kernel's tensor parameter takes one under `tma`.
---@class lunatile.Tma
local Tma = {}

---The dimensions as a list, innermost first, each {mode, extent, stride_bytes, box}; and
---`swizzle_bytes`.
---@return table
function Tma:info() end

---@class lunatile.core
local core = {}

---The map that copies boxes of `tensor` to or from shared memory laid out as `box`.
---@param type string
---@param tensor lunatile.Layout|lunatile.Composed
---@param box lunatile.Layout|lunatile.Composed
---@param options {store: boolean?}?
---@return lunatile.Tma
function core.tma(type, tensor, box, options) end

---Whether `tma` would succeed, and if not, why.
---@param type string
---@param tensor lunatile.Layout|lunatile.Composed
---@param box lunatile.Layout|lunatile.Composed
---@param options {store: boolean?}?
---@return boolean
---@return string? why
function core.tma_fits(type, tensor, box, options) end
