-- Builds the Lua module from this checkout: luarocks --lua-version=5.4 make
rockspec_format = "3.0"
package = "lunatile"
version = "scm-1"
source = { url = "git+file://." }
description = {
  summary = "Layout algebra and CUDA launch layer, scripted in Lua",
  license = "MIT",
}
supported_platforms = { "linux" }
dependencies = { "lua >= 5.4, < 5.5" }
external_dependencies = {
  DLPACK = { header = "dlpack/dlpack.h" },
  SQLITE = { header = "sqlite3.h" },
  YAML = { header = "yaml.h" },
}
build = {
  type = "command",
  build_command = [[
    cmake -B build-rock -DLUNATILE_COMMAND=OFF -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS="$(CFLAGS)" \
      -DLUNATILE_DLPACK_INCLUDE_DIR="$(DLPACK_INCDIR)" &&
    cmake --build build-rock --target lunatile_module --parallel "`nproc`"
  ]],
  install = { lib = { lunatile = "build-rock/lunatile.so" } },
  copy_directories = { "docs", "examples" },
}
