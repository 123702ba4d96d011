---@meta
---Tensile's Exact entries; see docs/tensile.md.

---@class lunatile.core
local core = {}

---@class lunatile.Exact
---@field sizes integer[] A GEMM's end with ldd, ldc, lda and ldb.
---@field stridesA integer[]?
---@field stridesB integer[]?
---@field stridesC integer[]?
---@field stridesD integer[]?
---@field zeroPadA integer[][] Entries of {anchor, summation, padStart, padEnd}.
---@field zeroPadB integer[][]
---@field count any

---Resolves an Exact entry that is a list of sizes.
---@param sizes integer[]
---@param problem_type table With Tensile's key names; no defaults are applied.
---@return lunatile.Exact
function core.exact_list(sizes, problem_type) end

---Resolves an Exact entry that is a map.
---@param fields table
---@param problem_type table? Without one, nothing is derived.
---@return lunatile.Exact
function core.exact_dict(fields, problem_type) end
