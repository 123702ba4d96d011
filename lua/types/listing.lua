---@meta
---Listings: a kernel's statements as CUDA, from which its barriers and shared memory are derived.

---@class lunatile.core
local core = {}

---It lives from its first access to its last, and throughout any loop that holds only some of them.
---@class lunatile.ListedBuffer
---@field name string
---@field bytes integer? In shared memory.
---@field align integer?
---@field global boolean? It is not in shared memory, and meets no other buffer.
---@field pinned boolean? It lives throughout the kernel.
---@field carried boolean? It lives throughout each loop that uses it.
---@field sole_owner string? The `owner` of its only access, which a lowering may give it.
---@field offset integer? Set by `write_listing`.

---Two accesses to the same bytes need a barrier if either writes.
---@class lunatile.ListedAccess
---@field [1] lunatile.ListedBuffer
---@field write boolean?
---@field owner string? Equal texts give each element to one thread. With `~` first, for one pass.
---@field warp boolean? The owner is a warp.
---@field atomic boolean? A write that needs no barrier against another such.
---@field async boolean? By TMA or wgmma, which see ordinary writes after a fence and a barrier.
---@field continued boolean? The wait that ends an earlier access. Nothing is placed before it.

---@class lunatile.ListedEntry
---@field text string Any number of lines, which need no barrier among them.
---@field file string? If nil, the entry belongs to the same line as the one before it.
---@field line integer?
---@field nest "loop"|"branch"|"block"|"end"? All threads take a body alike.
---@field accesses lunatile.ListedAccess[]? None with `nest`.

---@class lunatile.Listing
---@field entries lunatile.ListedEntry[]
---@field buffers lunatile.ListedBuffer[]
---@field barrier string?
---@field cluster_barrier string? Guards global buffers.
---@field fence string?

---Places the shared buffers, barriers and fences, and writes the body of a function.
---@param listing lunatile.Listing
---@return string text
---@return integer shared_bytes
---@return {[1]: string, [2]: integer, [3]: string}[] barriers File, line and buffer; not warps'.
function core.write_listing(listing) end
