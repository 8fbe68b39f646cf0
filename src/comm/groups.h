// Where communicators come from, and who keeps them. Failures are thrown as Failure.
#pragma once

#include "comm/communicator.h"
#include "hccl/hccl_types.h"
#include "launcher/launcher.h"

#pragma GCC visibility push(default)
namespace atb_py::comm {

struct GroupRequest {
    std::string name; ///< What the ranks have in common, such as `hccl commDomain "tp"`.
    int rank = 0;
    int size = 0;
    std::string rankTable{}; ///< If set, it gives the size.
    bool threadsOnly = false;
    /// For a subgroup of the table's ranks, the members; `rank` is then a position in this list.
    std::vector<int> members{};
};

/// Starts MPI and asks it, for a launcher whose variables do not tell.
int CountLaunchedProcesses(const launcher::Launcher &launcher);

/// Waits for the other ranks. A group of all the processes of an MPI launcher, or of some in a table, goes over MPI.
std::shared_ptr<Communicator> FormGroup(const GroupRequest &request);

/// As FormGroup, but a group is formed once and lasts as long as the process. A failure is kept too, until
/// ForgetFailure, so that the collectives of a graph do not each wait for the timeout.
std::shared_ptr<Communicator> SharedGroup(const GroupRequest &request);
void ForgetFailure(const GroupRequest &request);

/// Handles are never reused, so a dead or foreign one is always recognised.
HcclComm MakeHandle(std::shared_ptr<Communicator> communicator);
/// Null unless the handle is live.
std::shared_ptr<Communicator> FindHandle(HcclComm handle);
bool DestroyHandle(HcclComm handle);

} // namespace atb_py::comm
#pragma GCC visibility pop
