std = "lua54"
max_line_length = 100
exclude_files = { "build/", "build-*/" }
files["spec/"] = { std = "+busted" }
-- Declarations for the type checker name their arguments and have no bodies.
files["lua/types/"] = { unused = false, unused_args = false }
