LinearOperation:
    MatmulKernel:
        host: true
LinearSparseOperation: host-only
TransdataOperation:
    NdToNzKernel:
        host: true
    NzToNdKernel:
        host: true
GroupedMatmulWithRoutingOperation:
    CheckGroupsKernel:
        host: true
    RowGroupsKernel:
        host: true
    ScatterGroupsKernel:
        host: true
GroupedMatmulInplaceAddOperation:
    CheckGroupsKernel:
        host: true
    DepthGroupsKernel:
        host: true
GmmDeqSwigluQuantGmmDeqOperation:
    CheckGroupsKernel:
        host: true
    RowGroupsKernel:
        host: true
    DynamicQuantKernel:
        host: true
MmDeqSwigluQuantMmDeqOperation:
    MatmulKernel:
        host: true
    DynamicQuantKernel:
        host: true
StridedBatchMatmulOperation:
    StridedMatmulKernel:
        host: true
MlaPreprocessOperation:
    CheckIndicesKernel:
        host: true
    NormKernel:
        host: true
    DynamicQuantKernel:
        host: true
    MatmulKernel:
        host: true
    MlaFinishKernel:
        host: true
    StoreTokensKernel:
        host: true
