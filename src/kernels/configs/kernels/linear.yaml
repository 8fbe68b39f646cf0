LinearOperation:
    MatmulKernel:
        host: true
LinearSparseOperation: host-only
TransdataOperation:
    NdToNzKernel:
        host: true
    NzToNdKernel:
        host: true
