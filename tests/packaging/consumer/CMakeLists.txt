cmake_minimum_required(VERSION 4.4)
project(consumer CXX)

find_package(penstock 0.3 CONFIG REQUIRED)
add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE penstock::penstock)
