# Builds a PyTorch extension from <folder>/<operator>/<NPU_ARCH>/, for the Python in Python_EXECUTABLE:
#   ascend_ops_add_extension(<name> <folder> [CHECK])   installs <name>/_C.so, for atb_py.torch.load_extension
#   ascend_ops_add_current_op(<variable>)               in each operator's CMakeLists.txt; names its target
find_package(atb_py CONFIG REQUIRED PATHS "${CMAKE_CURRENT_LIST_DIR}" NO_DEFAULT_PATH)

set(NPU_ARCH dav-2201 CACHE STRING "The chip. The environment variable of this name overrides it.")
if(NOT "$ENV{NPU_ARCH}" STREQUAL "")
    set(NPU_ARCH "$ENV{NPU_ARCH}")
endif()

execute_process(
    COMMAND "${Python_EXECUTABLE}" -c "import sys, atb_py.torch._native as n\nn.print_cmake_settings(sys.argv[1])"
        "${NPU_ARCH}"
    OUTPUT_VARIABLE _torch_settings ERROR_VARIABLE _torch_error RESULT_VARIABLE _torch_status)
if(NOT _torch_status EQUAL 0)
    message(FATAL_ERROR " ${_torch_error}")
endif()
cmake_language(EVAL CODE "${_torch_settings}")

function(ascend_ops_add_current_op variable)
    cmake_path(GET CMAKE_CURRENT_SOURCE_DIR PARENT_PATH operator)
    cmake_path(GET operator FILENAME operator)
    string(MAKE_C_IDENTIFIER "${_ascend_ops_name}_${operator}" target)
    file(GLOB sources CONFIGURE_DEPENDS *.asc *.cpp)
    if(NOT sources)
        message(FATAL_ERROR "${CMAKE_CURRENT_SOURCE_DIR} has no .asc file")
    endif()
    atb_py_add_library(${target} OBJECT ${_ascend_ops_check} ${sources})
    set_target_properties(${target} PROPERTIES
        CXX_STANDARD 20 CXX_SCAN_FOR_MODULES OFF CXX_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)
    target_include_directories(${target} SYSTEM PRIVATE ${ATB_PY_TORCH_INCLUDES})
    target_compile_definitions(${target} PRIVATE EXTENSION_MODULE_NAME=${_ascend_ops_name})
    set_property(GLOBAL APPEND PROPERTY ASCEND_OPS_OF_${_ascend_ops_name} ${target})
    set(${variable} ${target} PARENT_SCOPE)
endfunction()

function(ascend_ops_add_extension _ascend_ops_name folder)
    set(_ascend_ops_check ${ARGN})
    cmake_path(ABSOLUTE_PATH folder)
    file(GLOB lists CONFIGURE_DEPENDS "${folder}/*/${NPU_ARCH}/CMakeLists.txt")
    if(NOT lists)
        message(FATAL_ERROR "There is no ${folder}/<operator>/${NPU_ARCH}/CMakeLists.txt")
    endif()
    foreach(list IN LISTS lists)
        cmake_path(GET list PARENT_PATH source)
        cmake_path(RELATIVE_PATH source BASE_DIRECTORY "${folder}" OUTPUT_VARIABLE binary)
        add_subdirectory("${source}" "${_ascend_ops_name}/${binary}")
    endforeach()

    get_property(operators GLOBAL PROPERTY ASCEND_OPS_OF_${_ascend_ops_name})
    add_library(${_ascend_ops_name} MODULE)
    target_link_libraries(${_ascend_ops_name} PRIVATE ${operators} ${ATB_PY_TORCH_LIBRARIES})
    target_link_options(${_ascend_ops_name} PRIVATE LINKER:-z,defs)
    set_target_properties(${_ascend_ops_name} PROPERTIES PREFIX "" OUTPUT_NAME _C LINKER_LANGUAGE CXX)
    install(TARGETS ${_ascend_ops_name} LIBRARY DESTINATION ${_ascend_ops_name})
endfunction()
