# Each folder here is one test program, build/tests/<folder>_test. tests/test_cpp.py runs them.
add_library(test_main OBJECT check.cpp)

function(add_cpp_test)
    cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
    file(GLOB sources CONFIGURE_DEPENDS *.cpp)
    add_executable(${folder}_test ${sources})
    target_include_directories(${folder}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests/cpp)
    target_link_libraries(${folder}_test PRIVATE test_main Threads::Threads ${ARGN})
    # Tests are large and quick to run, so optimising them only costs build time.
    target_compile_options(${folder}_test PRIVATE -O0)
    set_target_properties(${folder}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endfunction()

file(GLOB programs CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(program ${programs})
    cmake_path(GET program PARENT_PATH folder)
    add_subdirectory(${folder})
endforeach()

# Runs the operators' tests on another processor; see tests/support/remote.py.
add_executable(serve_calls serve_calls.cpp)
target_link_libraries(serve_calls PRIVATE atb_json)
set_target_properties(serve_calls PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
