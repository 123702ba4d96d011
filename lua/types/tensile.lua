---@meta
---Tensile's problems; see docs/problems.md.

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

---Immutable: each list is a new table when read.
---@class lunatile.TensileProblem
---@field name string Such as "Cijk_Ailk_Bljk_SB".
---@field types string[] The letters of the input, destination and compute types.
---@field sizes integer[] By index, without leading dimensions.
---@field indicesA integer[] Fastest first.
---@field indicesB integer[]
---@field indicesC integer[]
---@field indicesD integer[]
---@field stridesA integer[] In the order of the tensor's indices.
---@field stridesB integer[]
---@field stridesC integer[]
---@field stridesD integer[]
---@field zeroPadA integer[][] Entries of {anchor, summation, padStart, padEnd}.
---@field zeroPadB integer[][]
---@field use_beta boolean
---@field compute ("tf32"|"bf16"|"f16")? What the inputs may be rounded to.
---@field activation ("relu"|"gelu_tanh"|"silu")?
---@field refusal string? The keys that Lunatile cannot honour, for which planning refuses it.
---@field note string? How what runs differs from Tensile's problem.
---@field entry integer? Its place in a config, from 0.
---@field group integer?
---@field line integer?

---The most bytes that a config may have.
core.tensile_config_bytes = 0

---@param problem_type table
---@param sizes table
---@return lunatile.TensileProblem
function core.tensile_problem(problem_type, sizes) end

---@param text string The bytes of a config.
---@param file string What messages call it.
---@return lunatile.TensileProblem[]
function core.tensile_problems(text, file) end
