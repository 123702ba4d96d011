---@meta
---Tensor maps, defined in src/bind/tma.c.

---All of a tensor map but its address. A kernel's tensor parameter takes one under `tma`.
---@class lunatile.Tma
local Tma = {}

---The dimensions as a list, innermost first, each {mode, extent, stride_bytes, box}; and
---`swizzle_bytes`.
---@return table
function Tma:info() end

---@class lunatile.TmaOptions
---@field store boolean? The map must also serve stores.
---@field long_fetch boolean? A miss in L2 fetches 256 bytes rather than 128.
---@field tf32 boolean? Loads round f32 to tf32.
---@field im2col {padding: integer, span: integer, stride: integer}[]? One for each position mode.

---@class lunatile.core
local core = {}

---The map that copies boxes of `tensor` to or from shared memory laid out as `box`.
---@param type string
---@param tensor lunatile.Layout|lunatile.Composed
---@param box lunatile.Layout|lunatile.Composed
---@param options lunatile.TmaOptions?
---@return lunatile.Tma?
---@return string? why_not
function core.tma(type, tensor, box, options) end
