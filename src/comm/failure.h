// How this layer reports that a group could not be formed, or that a collective failed.
#pragma once

#include <cerrno>
#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

namespace atb_py::comm {

class __attribute__((visibility("default"))) Failure : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// "rank 1", "ranks 1 and 3" or "ranks 1, 2 and 3".
inline std::string NameRanks(const std::vector<int> &ranks)
{
    std::string text = ranks.size() == 1 ? "rank" : "ranks";
    for (size_t i = 0; i < ranks.size(); ++i) {
        text += (i == 0 ? " " : i + 1 == ranks.size() ? " and " : ", ") + std::to_string(ranks[i]);
    }
    return text;
}

inline std::string NameRank(int rank) { return NameRanks({rank}); }

/// Passes on the result of a system call, unless it is an error.
inline int CheckSystem(int result, const char *call)
{
    if (result < 0) {
        throw Failure(std::string(call) + " failed: " + std::strerror(errno));
    }
    return result;
}

} // namespace atb_py::comm
