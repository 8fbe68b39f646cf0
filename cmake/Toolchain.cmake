# Compiler settings and build-time dependencies that every layer shares.
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

add_compile_options(-Wall -Wextra $<$<BOOL:${ATB_PY_WERROR}>:-Werror>)
# GCC 12 may rewrite a loop's addresses as offsets from null. These passes then miss its stores, and drop the call.
add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-fno-ipa-pure-const;-fno-ipa-modref>")
if(ATB_PY_SANITIZE)
    set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1 -fno-omit-frame-pointer")
    # Python is not instrumented, so it must preload the sanitizer, and Clang then has to link the shared one.
    set(sanitize -fsanitize=${ATB_PY_SANITIZE} -fno-sanitize=vptr
        $<$<CXX_COMPILER_ID:Clang>:-shared-libsan> $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
    add_compile_options(${sanitize} $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>) # It only warns that fences are not modelled.
    add_link_options(${sanitize})
endif()
include_directories(${PROJECT_SOURCE_DIR}/src)

find_package(Threads REQUIRED)
if(ATB_PY_BUILD_PYTHON)
    find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
else()
    find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
endif()

execute_process(
    COMMAND ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/cmake/find_nlohmann_json.py
    OUTPUT_VARIABLE nlohmann_json_paths OUTPUT_STRIP_TRAILING_WHITESPACE
    COMMAND_ERROR_IS_FATAL ANY)
list(GET nlohmann_json_paths 0 NLOHMANN_JSON_INCLUDE_DIR)
list(GET nlohmann_json_paths 1 NLOHMANN_JSON_LICENCE)
include_directories(SYSTEM ${NLOHMANN_JSON_INCLUDE_DIR})
