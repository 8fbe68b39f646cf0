// Two runs of one program that one parent started look alike, until a second process comes for the same seat. So a full
// group waits a little while its program has other processes, its rivals, that have not yet come to any meeting.
#pragma once

#include <optional>

#include "comm/segment.h"
#include "comm/waiting.h"

namespace atb_py::comm {

class RivalWatch {
public:
    /// Rivals are children of `parent` or of a member. They stay in their own room for `delay` before they come.
    RivalWatch(pid_t parent, Duration delay, const Patience &patience);

    /// Whether the wait is over. The first call starts it.
    bool operator()(const Segment &segment);

private:
    pid_t parent_;
    Duration arrival_;
    Duration limit_;
    std::optional<Wait> wait_;
    Duration nextSearch_{};
    Duration quietSince_{};
};

} // namespace atb_py::comm
