#include "atb/comm.h"

#include "comm/groups.h"
#include "hccl/hccl.h"
#include "ops/collective/group.h"

namespace atb::Comm {
namespace {

namespace comm = atb_py::comm;

template <class Form> HcclComm Create(const char *function, char *commName, const Form &form)
{
    HcclComm handle = nullptr;
    Guard(function, ERROR_HCCL_FAIL, [&] {
        ATB_REQUIRE(commName != nullptr, ERROR_INVALID_PARAM, "commName is null; give it a buffer of {} bytes",
                    COMM_NAME_MAX_LENGTH);
        handle = comm::MakeHandle(form());
        HcclGetCommName(handle, commName);
    });
    return handle;
}

std::string RequireTable(const char *path)
{
    ATB_REQUIRE(path != nullptr && *path != '\0', ERROR_INVALID_PARAM, "rankTableFile is null or empty");
    return path;
}

} // namespace

HcclComm CreateHcclComm(int32_t rank, int32_t rankRoot, int32_t rankSize, char *commName)
{
    return Create("CreateHcclComm", commName, [&] {
        CheckRankNumbers(rank, rankSize, rankRoot);
        return comm::FormGroup({Format("CreateHcclComm with root {}", rankRoot), rank, rankSize});
    });
}

HcclComm CreateHcclCommByRankTableFile(int32_t rank, int32_t /*rankSize*/, const char *rankTableFile, char *commName)
{
    return Create("CreateHcclCommByRankTableFile", commName,
                  [&] { return comm::FormGroup({"the rank table", rank, 0, RequireTable(rankTableFile)}); });
}

HcclComm CreateHcclCrossMulitComm(const char *rankTableFile, uint32_t subCommRankId, std::vector<uint32_t> &rankIds,
                                  uint64_t subCommId, uint32_t /*hcclBufferSize*/, char *commName)
{
    return Create("CreateHcclCrossMulitComm", commName, [&] {
        const std::string table = RequireTable(rankTableFile);
        ATB_REQUIRE(subCommRankId < rankIds.size(), ERROR_INVALID_PARAM,
                    "subCommRankId is {}, but rankIds has {} entries", subCommRankId, rankIds.size());
        const std::vector<int> members(rankIds.begin(), rankIds.end());
        const comm::GroupRequest whole{"all ranks of the table", members[subCommRankId], 0, table};
        try {
            comm::SharedGroup(whole);
        } catch (const comm::Failure &) {
            comm::ForgetFailure(whole);
            throw;
        }
        return comm::FormGroup(
            {Format("subgroup {} {}", subCommId, members), static_cast<int>(subCommRankId), 0, table, false, members});
    });
}

Status DestoryHcclComm(HcclComm comm)
{
    return Guard("DestoryHcclComm", ERROR_HCCL_FAIL, [&] {
        ATB_REQUIRE(comm != nullptr, ERROR_INVALID_PARAM, "comm is null");
        ATB_REQUIRE(comm::DestroyHandle(comm), ERROR_HCCL_FAIL,
                    "comm was destroyed already, or is not a communicator that this process made");
    });
}

} // namespace atb::Comm
