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
