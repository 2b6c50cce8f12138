# A user's project, built against an installed vecbench.
cmake_minimum_required(VERSION 3.20)
project(nearest LANGUAGES C)

find_package(vecbench 0.1 REQUIRED)
add_executable(nearest nearest.c)
target_link_libraries(nearest PRIVATE vecbench::vecbench)
