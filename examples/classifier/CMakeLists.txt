cmake_minimum_required(VERSION 3.25)
project(classifier LANGUAGES C CXX)

find_package(Partita CONFIG REQUIRED)
add_executable(classifier main.cc)
target_link_libraries(classifier PRIVATE Partita::client)
