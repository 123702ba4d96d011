---@meta
---What src/bind/trace.c adds to the core.

---@class lunatile.core
local core = {}

---Calls `action`, which may not yield, and raises if it compares a traced value with `==`.
---@param listener fun(name: string, file: string, line: integer, ...: any): any
---@param action function
---@param ... any
---@return any ...
function core.trace(listener, action, ...) end

---A function that calls the listener while `core.trace` runs, and otherwise `outside`.
---@param name string
---@param outside function
---@return function
function core.traced(name, outside) end

---As `core.trace`, for a function of whole tensors. Calls of plans and kernels go to the listener
---too, named "plan" and "kernel". Nothing is traced while the listener runs.
---@param listener fun(name: string, file: string, line: integer, ...: any): any
---@param action function
---@param ... any
---@return any ...
function core.trace_function(listener, action, ...) end

---A function that calls the listener only while `core.trace_function` runs.
---@param name string
---@param outside function
---@return function
function core.traced_in_functions(name, outside) end

---The variables of the running script functions, from the innermost.
---@param outermost function
---@return any[] locals Each name, and then its value, which may be nil.
function core.locals(outermost) end
