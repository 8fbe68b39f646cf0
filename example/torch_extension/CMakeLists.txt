cmake_minimum_required(VERSION 3.20)
project(ascend_ops LANGUAGES CXX)

find_package(Python REQUIRED COMPONENTS Interpreter)
execute_process(COMMAND "${Python_EXECUTABLE}" -c "import atb_py; print(atb_py.sdk_path(), end='')"
    OUTPUT_VARIABLE sdk COMMAND_ERROR_IS_FATAL ANY)
include("${sdk}/cmake/AscendOps.cmake")

ascend_ops_add_extension(ascend_ops csrc)
