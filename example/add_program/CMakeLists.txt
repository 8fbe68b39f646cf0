# eval "$(atb-py env)" && cmake -S . -B build && cmake --build build && build/add
cmake_minimum_required(VERSION 3.20)
project(add_program LANGUAGES CXX)

find_package(atb_py REQUIRED)
atb_py_add_executable(add CHECK add.asc)
