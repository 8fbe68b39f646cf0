// The calls of HCCL that manage communicators. Link with -lhccl.
#pragma once

#include <stdint.h>

#include "hccl/hccl_types.h"

/// The size of the buffer that HcclGetCommName fills.
#define COMM_NAME_MAX_LENGTH 128

typedef enum {
    HCCL_SUCCESS = 0,
    HCCL_E_PARA = 1,
    HCCL_E_PTR = 2,
    HCCL_E_MEMORY = 3,
    HCCL_E_INTERNAL = 4,
} HcclResult;

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

/// Makes a group of `ndev` ranks for the threads of this process. `comms[i]` is rank i.
HcclResult HcclCommInitAll(uint32_t ndev, int32_t *devices, HcclComm *comms);

/// Collectives that are already queued still run.
HcclResult HcclCommDestroy(HcclComm comm);

HcclResult HcclGetRankId(HcclComm comm, uint32_t *rank);
HcclResult HcclGetRankSize(HcclComm comm, uint32_t *rankSize);
HcclResult HcclGetCommName(HcclComm comm, char *commName);

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop
