#include "comm/rank_table.h"

#include <sys/stat.h>

#include <cstdio>
#include <memory>
#include <nlohmann/json.hpp>
#include <set>

#include "comm/failure.h"

namespace atb_py::comm {

int CountRanksInTable(const std::string &path)
{
    using Json = nlohmann::json;
    const std::string name = "the rank table " + path;
    struct stat status = {};
    const bool isFile = stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
    const std::unique_ptr<std::FILE, int (*)(std::FILE *)> file(isFile ? std::fopen(path.c_str(), "re") : nullptr,
                                                                std::fclose);
    if (!file) {
        throw Failure(name + " is not a file that can be read");
    }

    // The format's versions nest the ranks differently, and write them as strings or as numbers.
    std::multiset<std::string> ranks;
    bool isRank = false;
    const auto note = [&](int /*depth*/, Json::parse_event_t event, Json &value) {
        if (isRank && event == Json::parse_event_t::value) {
            ranks.insert(value.is_number_unsigned() ? std::to_string(value.get<uint64_t>())
                         : value.is_string()        ? value.get<std::string>()
                                                    : "");
        }
        isRank = event == Json::parse_event_t::key && value.get_ref<const std::string &>() == "rank_id";
        return true;
    };
    try {
        const Json table = Json::parse(file.get(), note);
    } catch (const Json::exception &error) {
        throw Failure(name + " is not JSON: " + error.what());
    }
    for (size_t rank = 0; rank < std::max<size_t>(ranks.size(), 1); ++rank) {
        if (ranks.count(std::to_string(rank)) != 1) {
            throw Failure(name + " must have exactly one \"rank_id\" of " + std::to_string(rank));
        }
    }
    return static_cast<int>(ranks.size());
}

} // namespace atb_py::comm
