add_cpp_test(atb_simd)
# The references visit millions of values.
target_compile_options(simd_test PRIVATE -O1)

foreach(isa ${SIMD_INSTRUCTION_SETS})
    add_isa_objects(simd_test_${isa} ${isa} isa/vector_functions.cpp)
    target_sources(simd_test PRIVATE $<TARGET_OBJECTS:simd_test_${isa}>)
endforeach()

# The dot-product loops, built from their own sources with the one instruction replaced, so that any AVX-512 CPU runs them.
if(avx512 IN_LIST SIMD_INSTRUCTION_SETS)
    file(GLOB dot_product_sources ${PROJECT_SOURCE_DIR}/src/simd/gemm/dot_products/avx512_*.cpp)
    set(SIMD_FLAGS_emulated ${SIMD_FLAGS_avx512} -include ${CMAKE_CURRENT_SOURCE_DIR}/isa/emulated_dot_products.h)
    add_isa_objects(simd_test_emulated emulated ${dot_product_sources})
    target_sources(simd_test PRIVATE $<TARGET_OBJECTS:simd_test_emulated>)
endif()
