SelfAttentionOperation:
    AttentionCheckKernel:
        host: true
    CacheAppendKernel:
        host: true
    AttentionKernel:
        host: true
    AttentionMergeKernel:
        host: true
PagedAttentionOperation:
    AttentionCheckKernel:
        host: true
    AttentionKernel:
        host: true
    AttentionMergeKernel:
        host: true
MultiLatentAttentionOperation:
    AttentionCheckKernel:
        host: true
    AttentionKernel:
        host: true
    AttentionMergeKernel:
        host: true
RingMLAOperation:
    AttentionKernel:
        host: true
    AttentionMergeKernel:
        host: true
RelayAttentionOperation:
    AttentionKernel:
        host: true
    AttentionMergeKernel:
        host: true
RazorFusionAttentionOperation:
    AttentionKernel:
        host: true
    AttentionMergeKernel:
        host: true
LaserAttentionOperation:
    AttentionKernel:
        host: true
    AttentionMergeKernel:
        host: true
    ZeroKernel:
        host: true
LaserAttentionGradOperation:
    AttentionGradientKernel:
        host: true
    ZeroKernel:
        host: true
