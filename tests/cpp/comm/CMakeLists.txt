add_cpp_test(atb ascendcl hccl)
