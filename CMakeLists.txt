cmake_minimum_required(VERSION 3.22)
project(lunatile LANGUAGES C)

option(LUNATILE_WERROR "Treat compiler warnings as errors" OFF)
option(LUNATILE_CUDA "Build the CUDA backend, if a CUDA Toolkit is found" ON)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wvla $<$<BOOL:${LUNATILE_WERROR}>:-Werror>)

find_package(PkgConfig REQUIRED)
pkg_search_module(LUA REQUIRED IMPORTED_TARGET lua5.4 lua-5.4 lua54)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)
find_package(Threads REQUIRED)

include(cmake/cuda.cmake)

# lunatile::core: the algebra, problems and the runtime. No Lua.
file(GLOB core_sources CONFIGURE_DEPENDS
  src/algebra/*.c src/problem/*.c src/runtime/*.c src/runtime/cpu/*.c src/runtime/store/*.c
  src/runtime/${gpu_backend}/*.c)
add_library(lunatile_core STATIC ${core_sources})
add_library(lunatile::core ALIAS lunatile_core)
target_include_directories(lunatile_core PUBLIC src)
# The CPU shares arithmetic with the kernels, and must round it the same way everywhere.
target_include_directories(lunatile_core PUBLIC kernels)
target_compile_options(lunatile_core PRIVATE -ffp-contract=off)
target_link_libraries(lunatile_core PUBLIC Threads::Threads ${CMAKE_DL_LIBS} m
  PkgConfig::YAML PkgConfig::SQLITE)
if(gpu_backend STREQUAL "cuda")
  target_include_directories(lunatile_core SYSTEM PRIVATE ${LUNATILE_CUDA_INCLUDE_DIR})
  target_compile_definitions(lunatile_core PRIVATE LNT_CUDA_LIBRARY_DIR="${cuda_library_dir}")
endif()

# lunatile::bind: the bindings and the embedded DSL. Uses the Lua of whatever loads it.
file(GLOB_RECURSE embedded_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
  lua/lunatile/*.lua kernels/*.cu kernels/*.cuh kernels/*.h)
add_custom_command(OUTPUT embedded.c
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=embedded.c
    "-DFILES=${embedded_files}" -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${embedded_files} cmake/embed.cmake VERBATIM)
file(GLOB bind_sources CONFIGURE_DEPENDS src/bind/*.c)
add_library(lunatile_bind OBJECT ${bind_sources} embedded.c)
add_library(lunatile::bind ALIAS lunatile_bind)
target_include_directories(lunatile_bind SYSTEM PUBLIC ${LUA_INCLUDE_DIRS})
target_link_libraries(lunatile_bind PUBLIC lunatile_core)

add_library(lunatile_module MODULE)
target_link_libraries(lunatile_module PRIVATE lunatile_bind)
set_target_properties(lunatile_module PROPERTIES OUTPUT_NAME lunatile PREFIX "")
# A plan's code must stay loaded after lua_close, and be this copy's even if the host has another.
target_link_options(lunatile_module PRIVATE LINKER:-z,nodelete,-Bsymbolic)

# lunatile::host: the same, with Lua linked in.
file(GLOB host_sources CONFIGURE_DEPENDS src/host/*.c)
add_library(lunatile_host STATIC ${host_sources})
add_library(lunatile::host ALIAS lunatile_host)
target_link_libraries(lunatile_host PRIVATE lunatile_bind PUBLIC lunatile_core PkgConfig::LUA)

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(lunatile ${cli_sources})
target_link_libraries(lunatile PRIVATE lunatile_host)

if(PROJECT_IS_TOP_LEVEL)
  if(gpu_backend STREQUAL "cuda")
    find_package(CUDAToolkit 12.0 QUIET) # For the benchmarks' peers, which need a whole toolkit.
  endif()
  add_subdirectory(bench)
  add_subdirectory(spec/c)
endif()
