cmake_minimum_required(VERSION 3.22)
project(embed_example LANGUAGES C)

find_package(lunatile REQUIRED)

add_executable(embed_example host.c)
target_link_libraries(embed_example PRIVATE lunatile::host)
