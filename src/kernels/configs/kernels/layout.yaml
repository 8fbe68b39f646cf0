SplitOperation:
    StridedCopyKernel:
        host: true
ConcatOperation:
    StridedCopyKernel:
        host: true
SliceOperation:
    StridedCopyKernel:
        host: true
TransposeOperation:
    StridedCopyKernel:
        host: true
AsStridedOperation:
    StridedCopyKernel:
        host: true
RepeatOperation:
    StridedCopyKernel:
        host: true
SetValueOperation:
    StridedCopyKernel:
        host: true
GatherOperation:
    CheckIndicesKernel:
        host: true
    GatherKernel:
        host: true
PadOperation:
    CheckLengthsKernel:
        host: true
    LastTokenKernel:
        host: true
PadWithHiddenStateOperation:
    StridedCopyKernel:
        host: true
    ZeroKernel:
        host: true
UnpadWithHiddenStateOperation:
    StridedCopyKernel:
        host: true
GenAttentionMaskOperation:
    StridedCopyKernel:
        host: true
RopeOperation:
    CheckLengthsKernel:
        host: true
    RopeKernel:
        host: true
RopeGradOperation:
    RopeKernel:
        host: true
RopeQConcatOperation:
    RopeKernel:
        host: true
    StridedCopyKernel:
        host: true
DynamicNTKOperation:
    CheckLengthsKernel:
        host: true
    RopeTablesKernel:
        host: true
ReshapeAndCacheOperation:
    CheckIndicesKernel:
        host: true
    StoreTokensKernel:
        host: true
    CheckLengthsKernel:
        host: true
    CheckHeadsKernel:
        host: true
    StoreHeadsKernel:
        host: true
ReshapeAndCacheWithStrideOperation:
    StridedCopyKernel:
        host: true
    CheckIndicesKernel:
        host: true
    StoreTokensKernel:
        host: true
    CheckLengthsKernel:
        host: true
    CheckHeadsKernel:
        host: true
    StoreHeadsKernel:
        host: true
ReshapeAndCacheOmniOperation:
    CheckLengthsKernel:
        host: true
    CheckHeadsKernel:
        host: true
    StoreHeadsKernel:
        host: true
