# The benchmarks' peers. Each is built only where its library is found; the product links none.

function(add_peer_module name library)
  add_library(${name} MODULE ${name}.c)
  target_include_directories(${name} SYSTEM PRIVATE ${LUA_INCLUDE_DIRS})
  target_link_libraries(${name} PRIVATE ${library})
  set_target_properties(${name} PROPERTIES PREFIX "" C_VISIBILITY_PRESET default)
endfunction()

if(TARGET CUDA::cublasLt)
  add_peer_module(cublaslt CUDA::cublasLt)
endif()

if(TARGET CUDA::cuda_driver)
  add_peer_module(bare_launch CUDA::cuda_driver)
  add_peer_module(bare_copy CUDA::cuda_driver)
  add_executable(bare_context bare_context.c)
  target_link_libraries(bare_context PRIVATE CUDA::cuda_driver)
  # They link against the toolkit's stub, which must not be what they load.
  set_target_properties(bare_copy bare_launch bare_context PROPERTIES SKIP_BUILD_RPATH ON)
endif()
