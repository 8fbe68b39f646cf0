#include "hccl/hccl.h"

#include <algorithm>
#include <cstdio>

#include "acl/acl.h"
#include "comm/groups.h"
#include "comm/shared_memory_transport.h"

namespace atb_py::comm {
namespace {

template <class Result, class Read> HcclResult Ask(HcclComm handle, Result *result, const Read &read)
{
    if (handle == nullptr || result == nullptr) {
        return HCCL_E_PTR;
    }
    const std::shared_ptr<Communicator> communicator = FindHandle(handle);
    if (!communicator) {
        return HCCL_E_PARA;
    }
    read(*communicator);
    return HCCL_SUCCESS;
}

bool AreDistinctDevices(const int32_t *devices, uint32_t count)
{
    uint32_t deviceCount = 0;
    aclrtGetDeviceCount(&deviceCount);
    return count >= 1 && count <= deviceCount && std::all_of(devices, devices + count, [&](int32_t device) {
               return static_cast<uint32_t>(device) < deviceCount && std::count(devices, devices + count, device) == 1;
           });
}

void FormThreadGroup(int size, HcclComm *handles)
{
    static std::atomic<unsigned> groupCount{0};
    const std::string name = "HcclCommInitAll " + std::to_string(groupCount++);
    const Patience patience = Patience::For(size);
    const auto segment = std::make_shared<Segment>(size, 0);
    for (int rank = 0; rank < size; ++rank) {
        segment->ReserveSeat(rank);
        segment->TakeSeat(rank);
        handles[rank] =
            MakeHandle(std::make_shared<Communicator>(name, MakeSharedMemoryTransport(segment, rank, patience)));
    }
}

} // namespace
} // namespace atb_py::comm

namespace comm = atb_py::comm;

HcclResult HcclCommInitAll(uint32_t ndev, int32_t *devices, HcclComm *comms)
{
    if (devices == nullptr || comms == nullptr) {
        return HCCL_E_PTR;
    }
    if (!comm::AreDistinctDevices(devices, ndev)) {
        return HCCL_E_PARA;
    }
    try {
        comm::FormThreadGroup(static_cast<int>(ndev), comms);
        return HCCL_SUCCESS;
    } catch (const std::bad_alloc &) {
        return HCCL_E_MEMORY;
    } catch (const std::exception &) {
        return HCCL_E_INTERNAL;
    }
}

HcclResult HcclCommDestroy(HcclComm handle)
{
    return handle == nullptr ? HCCL_E_PTR : comm::DestroyHandle(handle) ? HCCL_SUCCESS : HCCL_E_PARA;
}

HcclResult HcclGetRankId(HcclComm handle, uint32_t *rank)
{
    return comm::Ask(handle, rank, [&](const auto &group) { *rank = static_cast<uint32_t>(group.Rank()); });
}

HcclResult HcclGetRankSize(HcclComm handle, uint32_t *rankSize)
{
    return comm::Ask(handle, rankSize, [&](const auto &group) { *rankSize = static_cast<uint32_t>(group.Size()); });
}

HcclResult HcclGetCommName(HcclComm handle, char *commName)
{
    return comm::Ask(handle, commName, [&](const auto &group) {
        std::snprintf(commName, COMM_NAME_MAX_LENGTH, "%s", group.name.c_str());
    });
}
