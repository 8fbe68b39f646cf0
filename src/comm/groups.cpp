#include "comm/groups.h"

#include <pthread.h>

#include <numeric>
#include <set>
#include <tuple>

#include "comm/meeting.h"
#include "comm/mpi_transport.h"
#include "comm/mpi_world.h"
#include "comm/rank_table.h"

namespace atb_py::comm {
namespace {

struct KeptGroup {
    std::mutex forming;
    std::shared_ptr<Communicator> communicator;
    std::string failure;
};

struct Registry {
    KeptGroup &GroupFor(const GroupRequest &request)
    {
        const std::lock_guard lock(mutex);
        return groups[{request.name, request.rankTable, request.threadsOnly, request.rank}];
    }

    std::mutex mutex;
    std::map<std::tuple<std::string, std::string, bool, int>, KeptGroup> groups;
    std::map<HcclComm, std::shared_ptr<Communicator>> handles;
};

/// Never destroyed, since queued work may outlive main. A forked child starts afresh.
Registry *g_registry = [] {
    pthread_atfork(nullptr, nullptr, [] { g_registry = new Registry; });
    return new Registry;
}();

void RequireRank(int rank, int size)
{
    if (size < 1 || size > MAX_GROUP_SIZE) {
        throw Failure("it would have " + std::to_string(size) + " ranks; use 1 to " + std::to_string(MAX_GROUP_SIZE));
    }
    if (rank < 0 || rank >= size) {
        throw Failure("rank is " + std::to_string(rank) + "; use 0 to " + std::to_string(size - 1));
    }
}

bool GoesOverMpi(const Launcher &launcher, int worldSize)
{
    if (launcher.channel == launcher::Channel::THIS_HOST || !launcher.problem.empty() || launcher.IsInherited()) {
        return false;
    }
    if (launcher.size > 0) {
        return launcher.size == worldSize;
    }
    // Asking needs every process, so it is left to a group that cannot be on this host.
    return worldSize > launcher.ranksOnThisHost && CountLaunchedProcesses(launcher) == worldSize;
}

std::unique_ptr<Transport> Meet(const GroupRequest &request)
{
    const int worldSize = request.rankTable.empty() ? request.size : CountRanksInTable(request.rankTable);
    std::vector<int> members = request.members;
    for (const int member : members) {
        RequireRank(member, worldSize);
    }
    if (std::set<int>(members.begin(), members.end()).size() != members.size()) {
        throw Failure("its list of ranks holds one twice");
    }
    const int size = members.empty() ? worldSize : static_cast<int>(members.size());
    RequireRank(request.rank, size);

    const std::optional<Launcher> launcher = request.threadsOnly ? std::nullopt : Launcher::Find();
    if (!launcher || size == 1 || !GoesOverMpi(*launcher, worldSize)) {
        return MeetOnThisHost(request.name, request.rank, size, request.threadsOnly, launcher);
    }
    if (members.empty()) {
        members.resize(static_cast<size_t>(size));
        std::iota(members.begin(), members.end(), 0);
    } else if (members[request.rank] != launcher->rank) {
        throw Failure("this process is " + NameRank(launcher->rank) + " of the launcher, but says that it is " +
                      NameRank(members[request.rank]) + " of the table; they must be the same");
    }
    return MeetOverMpi(*launcher, members, request.name, request.rank);
}

} // namespace

int CountLaunchedProcesses(const Launcher &launcher)
{
    if (launcher.IsInherited()) {
        throw Failure(std::string(launcher.name) + " started an ancestor of this process, and only that can ask MPI " +
                      "how many there are; pass the number on, or start the job without -pmi-port");
    }
    return MpiWorld::Get(launcher, Patience::For(launcher.ranksOnThisHost)).Size();
}

std::shared_ptr<Communicator> FormGroup(const GroupRequest &request)
{
    try {
        return std::make_shared<Communicator>(request.name, Meet(request));
    } catch (const Failure &error) {
        throw Failure(NameRank(request.rank) + " could not form the group of " + request.name + ": " + error.what());
    }
}

std::shared_ptr<Communicator> SharedGroup(const GroupRequest &request)
{
    KeptGroup &group = g_registry->GroupFor(request);
    const std::lock_guard lock(group.forming);
    if (!group.communicator && group.failure.empty()) {
        try {
            group.communicator = FormGroup(request);
        } catch (const Failure &error) {
            group.failure = error.what();
        }
    }
    return group.communicator ? group.communicator : throw Failure(group.failure);
}

void ForgetFailure(const GroupRequest &request)
{
    KeptGroup &group = g_registry->GroupFor(request);
    const std::lock_guard lock(group.forming);
    group.failure.clear();
}

HcclComm MakeHandle(std::shared_ptr<Communicator> communicator)
{
    static std::atomic<uintptr_t> latest{uintptr_t{0xCC1} << 40};
    const std::lock_guard lock(g_registry->mutex);
    return g_registry->handles.emplace(reinterpret_cast<HcclComm>(latest += 16), std::move(communicator)).first->first;
}

std::shared_ptr<Communicator> FindHandle(HcclComm handle)
{
    const std::lock_guard lock(g_registry->mutex);
    const auto found = g_registry->handles.find(handle);
    return found != g_registry->handles.end() ? found->second : nullptr;
}

bool DestroyHandle(HcclComm handle)
{
    const std::lock_guard lock(g_registry->mutex);
    const auto entry = g_registry->handles.extract(handle);
    if (entry) {
        entry.mapped()->destroyed = true;
    }
    return !entry.empty();
}

} // namespace atb_py::comm
