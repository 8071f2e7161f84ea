cmake_minimum_required(VERSION 3.15)
project(consumer CXX)

find_package(penstock 0.2 CONFIG REQUIRED)
add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE penstock::penstock)
