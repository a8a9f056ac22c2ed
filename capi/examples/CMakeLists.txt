cmake_minimum_required(VERSION 3.13)
project(squares C)

find_package(PkgConfig REQUIRED)
pkg_check_modules(ctlpool REQUIRED IMPORTED_TARGET ctlpool)

add_executable(squares squares.c)
target_link_libraries(squares PRIVATE PkgConfig::ctlpool)
