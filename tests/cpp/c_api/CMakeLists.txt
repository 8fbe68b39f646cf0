add_cpp_test(atb nnopbase ascendcl)
