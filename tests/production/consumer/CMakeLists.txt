# A project outside the tree, which packages.sh builds against an unpacked package.
cmake_minimum_required(VERSION 3.16)
project(consumer CXX)
set(CMAKE_CXX_STANDARD 11)
find_package(stacktap 0.1 REQUIRED)
add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE stacktap::stacktap)
