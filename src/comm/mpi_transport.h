// The transport between the processes that mpiexec started, on one host or on several.
#pragma once

#include <memory>

#include "comm/mpi_library.h"
#include "comm/transport.h"

namespace atb_py::comm {

/// Forms a group of the launcher's `processes`, this one among them. Each comes with the same `key` and its own `rank`.
std::unique_ptr<Transport> MeetOverMpi(const Launcher &launcher, const std::vector<int> &processes,
                                       const std::string &key, int rank);

} // namespace atb_py::comm
