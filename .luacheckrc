std = "lua54"
max_line_length = 100
exclude_files = { "build/", "build-*/" }
files["spec/"] = { std = "+busted" }
-- Declarations for the type checker name their arguments and have no bodies.
files["lua/types/"] = { unused = false, unused_args = false }
-- A context may have no io, os or debug, so only the command uses them, and one file io.open.
files["lua/lunatile/"] = { not_globals = { "io", "os", "debug", "dofile", "loadfile" } }
files["lua/lunatile/support/files.lua"] = { read_globals = { "io" } }
files["lua/lunatile/cli/"] = { read_globals = { "io", "os", "debug", "loadfile" } }
