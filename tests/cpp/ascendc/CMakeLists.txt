add_cpp_test(ascendc)
