// Communicators for the `hcclComm` field of the collective operators. The misspelt names are ATB's.
#pragma once

#include <cstdint>
#include <vector>

#include "atb/types.h"

#pragma GCC visibility push(default)
namespace atb {

using HcclComm = void *;

/// Every rank calls a creating function, which waits for the others. It returns null on failure, and otherwise writes
/// the communicator's name to `commName`, a buffer of 128 bytes.
namespace Comm {

HcclComm CreateHcclComm(int32_t rank, int32_t rankRoot, int32_t rankSize, char *commName);

/// The file determines the group; `rankSize` has no effect.
HcclComm CreateHcclCommByRankTableFile(int32_t rank, int32_t rankSize, const char *rankTableFile, char *commName);

/// A subgroup of the file's ranks, in which the caller, `rankIds[subCommRankId]`, has the rank `subCommRankId`.
/// Every rank of the file must call it.
HcclComm CreateHcclCrossMulitComm(const char *rankTableFile, uint32_t subCommRankId, std::vector<uint32_t> &rankIds,
                                  uint64_t subCommId, uint32_t hcclBufferSize, char *commName);

Status DestoryHcclComm(HcclComm comm);

} // namespace Comm
} // namespace atb
#pragma GCC visibility pop
