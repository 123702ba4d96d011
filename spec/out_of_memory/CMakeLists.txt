add_executable(starve starve.c)
target_link_libraries(starve PRIVATE lunatile::host)
set_target_properties(starve PROPERTIES ENABLE_EXPORTS ON) # Libraries must find its malloc.
