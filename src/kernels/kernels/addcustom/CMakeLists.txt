add_operation(AddcustomOperation
    "${CMAKE_CURRENT_LIST_DIR}/addcustom_operation.cpp;${CMAKE_CURRENT_LIST_DIR}/addcustom_kernel.cpp;${CMAKE_CURRENT_LIST_DIR}/tiling/addcustom_tiling.cpp")

add_kernel(addcustom ascend910b vector op_kernel/addcustom.cpp AddcustomKernel)
