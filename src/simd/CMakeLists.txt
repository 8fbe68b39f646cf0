# Each folder here is a family of hot loops; family.h explains how to add one.
file(GLOB plain_sources CONFIGURE_DEPENDS *.cpp */*.cpp)
list(FILTER plain_sources EXCLUDE REGEX "\\.isa\\.cpp$")
file(GLOB isa_sources CONFIGURE_DEPENDS */*.isa.cpp)

include(InstructionSets.cmake)

add_library(atb_simd SHARED)
add_library(atb_simd_plain OBJECT ${plain_sources})
target_sources(atb_simd PRIVATE $<TARGET_OBJECTS:atb_simd_plain>)

# Objects are linked from the narrowest instruction set to the widest. The linker keeps the first copy of an inline
# function or template, so no caller can end up in a copy that is wider than itself.
foreach(isa ${SIMD_INSTRUCTION_SETS})
    add_isa_objects(atb_simd_${isa} ${isa} ${isa_sources})
    target_sources(atb_simd PRIVATE $<TARGET_OBJECTS:atb_simd_${isa}>)
endforeach()

foreach(isa ${SIMD_DOT_PRODUCT_SETS})
    file(GLOB dot_product_sources CONFIGURE_DEPENDS */dot_products/${isa}.cpp)
    add_isa_objects(atb_simd_${isa} ${isa} ${dot_product_sources})
    target_sources(atb_simd PRIVATE $<TARGET_OBJECTS:atb_simd_${isa}>)
endforeach()

# For the same reason no copy of a standard-library template may be exported.
target_link_options(atb_simd PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map -Wl,--no-undefined)
install_sdk_library(atb_simd lib64)
