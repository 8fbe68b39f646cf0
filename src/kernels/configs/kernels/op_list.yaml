# The kernels that each operator may launch, and their targets: ascend910b for Ascend C, host for host C++.
# The build stops if this list and the sources disagree.

AddcustomOperation:
    AddcustomKernel:
        ascend910b: true
