---@meta lunatile.core
---The C bindings, as the DSL sees them. Scripts use `require "lunatile"`.

---@class lunatile.core
---@field version string
---@field classes table<string, table> Each class's methods, by name.
---@field latest_errors {interruption: any, memory: string?} The last error of each cause.
local core = {}

---A message handler that notes an error from a debug hook as the latest interruption.
---@param failure any
---@return any failure
function core.note_hook(failure) end

---Raises `message` at the nearest line outside Lunatile.
---@param message string
function core.raise(message) end

---A short description of any value, for error messages.
---@param value any
---@return string
function core.describe(value) end

---Makes each function refuse a surplus argument, and with a class a `self` of another. Those that
---`classes` holds when Lunatile is first required have this already.
---@param functions table
---@param class string?
function core.guard(functions, class) end

---Of these functions, the running one that this coroutine called last.
---@param ... function
---@return function?
function core.innermost_call(...) end

---@class lunatile.Definition
---@field [integer] string The names of its parameters: "?" if it was stripped of them.
---@field file string?
---@field place string The file or chunk, as errors name it.
---@field line integer
---@field is_vararg boolean
---@field in_library boolean Whether it is Lunatile's own.

---@param value any
---@return lunatile.Definition? definition Nil unless the value is a function written in Lua.
function core.definition(value) end

---@param action function A Lua function.
---@param position integer
---@return any value
---@return string name
function core.upvalue(action, position) end

---@param action function A Lua function.
---@param position integer
---@param value any
function core.set_upvalue(action, position, value) end

---The real one, whatever its `__metatable` says.
---@param value table
---@return table?
function core.metatable(value) end

---@return table<any, true> libraries The tables of Lua's libraries and of Lunatile's modules.
function core.libraries() end

---@param snapshot lunatile.Snapshot
---@return boolean
function core.unchanged(snapshot) end

---How often this thread has taken a tensor's contents into Lua.
---@return integer
function core.tensor_reads() end

---A hash of each tensor's signature, each number's kind and each constant's value.
---@param ... any
---@return integer? key Nil if tables are nested too deeply.
function core.arguments_key(...) end

---A Lua kernel's `__call`, which hands `general` each call that it cannot launch from the cache.
---@param general fun(kernel: lunatile.LuaKernel, ...: any)
---@return function
function core.recalling(general) end

---What serves every call of a function with one key. A slot's source is an argument's position, a
---path {position, key, ...}, a tensor, or false for a new tensor. The results are numbers of slots,
---or a function of the list of all slots' values and of the call's arguments.
---@class lunatile.FunctionChoice
---@field [1] lunatile.Plan
---@field [2] lunatile.Snapshot|false
---@field [3] (integer|any[]|lunatile.Tensor|false)[] The sources.
---@field [4] lunatile.Device
---@field [5] integer[]|function The results.

---The `__call` of {position of the first constant, choices by key or false, snapshot or false}.
---In a trace it goes to the listener as "fn". Otherwise it launches the choice for its arguments,
---and asks `general` for one that is missing or outdated. A key counts tensors by signature,
---numbers by kind, and the rest by value. In plain tables, integers count by value too.
---@param general fun(object: table, key: integer?, ...: any): lunatile.FunctionChoice
---@return function
function core.calling(general) end

---From now on, a function of the algebra that is given an extent returns `handle(its name, ...)`.
---@param handle fun(name: string, ...: any): any
function core.on_extents(handle) end

---A function that stands for the one that `load` returns, which it asks for on its first call.
---Once it is guarded, it refuses what that function's own guard would.
---@param load fun(): function
---@return function
function core.defer(load) end

---The text of an embedded file, by its path in the source tree.
---@param path string
---@return string?
function core.embedded(path) end

return core
