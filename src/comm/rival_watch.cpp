#include "comm/rival_watch.h"

#include <algorithm>
#include <set>

#include "launcher/process.h"
#include "launcher/program.h"

namespace atb_py::comm {
namespace {

using namespace std::chrono_literals;

/// Idle workers of a pool never come.
constexpr Duration RIVAL_PATIENCE = 3s;
/// From making a segment to asking for a seat.
constexpr Duration RIVAL_ARRIVAL = 250ms;
constexpr Duration RIVAL_SEARCH_PERIOD = 50ms;

bool HasSegment(pid_t process) { return launcher::HasMapped(process, Segment::FILE_NAME); }

bool IsResourceTracker(pid_t process)
{
    return launcher::ReadProcFile(process, "cmdline").find("multiprocessing.resource_tracker") != std::string::npos;
}

std::vector<pid_t> FindRivals(const Segment &segment, pid_t parent)
{
    std::set<pid_t> members;
    for (int rank = 0; rank < segment.Size(); ++rank) {
        members.insert(segment.SeatOf(rank).process);
    }
    if (members.size() == 1) {
        return {}; // They are threads.
    }
    const auto programOf = [&](pid_t process) { return launcher::Program::Of(process).Name(segment.Size()); };
    std::set<std::string> programs;
    std::vector<pid_t> parents = {parent};
    for (const pid_t member : members) {
        programs.insert(programOf(member));
        parents.push_back(member);
    }
    std::vector<pid_t> rivals;
    for (const pid_t process : launcher::ChildrenOf(parents)) {
        if (members.count(process) == 0 && programs.count(programOf(process)) > 0 && !IsResourceTracker(process)) {
            rivals.push_back(process);
        }
    }
    return rivals;
}

} // namespace

RivalWatch::RivalWatch(pid_t parent, Duration delay, const Patience &patience)
    : parent_(parent), arrival_(delay + RIVAL_ARRIVAL), limit_(std::min(RIVAL_PATIENCE, patience.timeout / 2))
{
}

bool RivalWatch::operator()(const Segment &segment)
{
    if (!wait_) {
        wait_.emplace(Patience{});
    }
    const Duration now = wait_->Elapsed();
    if (now < nextSearch_) {
        return false;
    }
    nextSearch_ = now + RIVAL_SEARCH_PERIOD;
    const std::vector<pid_t> rivals = FindRivals(segment, parent_);
    if (!std::all_of(rivals.begin(), rivals.end(), HasSegment)) {
        quietSince_ = now;
    }
    return rivals.empty() || now >= std::min(quietSince_ + arrival_, limit_);
}

} // namespace atb_py::comm
