AllReduceOperation:
    DequantiseGroupsKernel:
        host: true
AllGatherOperation: host-only
AllGatherVOperation: host-only
ReduceScatterOperation: host-only
ReduceScatterVOperation: host-only
BroadcastOperation: host-only
AllToAllOperation: host-only
AllToAllVOperation: host-only
AllToAllVV2Operation: host-only
SendOperation: host-only
RecvOperation: host-only
LinearParallelOperation:
    DequantiseGroupsKernel:
        host: true
    MatmulKernel:
        host: true
