add_operation(RampOperation ramp_host.cpp)
add_kernel(ramp ascend910b vector ramp_kernel.cpp RampKernel)
add_kernel(ramp ascend910b vector ramp_kernel.cpp UnbuiltKernel)
