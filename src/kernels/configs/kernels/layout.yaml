SplitOperation:
    PiecesKernel:
        host: true
    StridedCopyKernel:
        host: true
ConcatOperation:
    PiecesKernel:
        host: true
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
UnpadOperation:
    CheckLengthsKernel:
        host: true
    UnpadKernel:
        host: true
IndexAddOperation:
    GroupIndicesKernel:
        host: true
    IndexAddKernel:
        host: true
ScatterElementsV2Operation:
    CheckIndicesKernel:
        host: true
    ScatterKernel:
        host: true
OnehotOperation:
    OnehotKernel:
        host: true
NonzeroOperation:
    CountNonzeroKernel:
        host: true
    ListNonzeroKernel:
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
KvCacheOperation:
    CheckIndicesKernel:
        host: true
    CheckLengthsKernel:
        host: true
    CheckAppendKernel:
        host: true
    AppendKernel:
        host: true
BlockCopyOperation:
    CheckIndicesKernel:
        host: true
    CheckBlockCopyKernel:
        host: true
    BlockCopyKernel:
        host: true
PagedCacheLoadOperation:
    CheckCacheLoadKernel:
        host: true
    CacheLoadKernel:
        host: true
ReduceOperation:
    ReduceKernel:
        host: true
CumsumOperation:
    ScanKernel:
        host: true
SortOperation:
    SortKernel:
        host: true
TopkToppSamplingOperation:
    CheckIndicesKernel:
        host: true
    SampleKernel:
        host: true
MultinomialOperation:
    MultinomialKernel:
        host: true
