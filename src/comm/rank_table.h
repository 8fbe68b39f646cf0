// HCCL's rank table, of which only the ranks matter here: the launcher decides where they run and how they connect.
#pragma once

#include <string>

namespace atb_py::comm {

/// The number of ranks in the file. Throws Failure unless its "rank_id" entries are 0, 1, 2... in some order.
int CountRanksInTable(const std::string &path);

} // namespace atb_py::comm
