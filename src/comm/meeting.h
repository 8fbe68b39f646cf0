// How ranks on one host find each other without MPI.
#pragma once

#include <memory>

#include "comm/transport.h"
#include "launcher/launcher.h"

namespace atb_py::comm {

/// Waits for the other ranks that come with this `key`, and joins them through shared memory. They are threads of this
/// process or, unless `threadsOnly`, processes of this job: those with the same ATB_SHARE_MEMORY_NAME_SUFFIX, or else
/// those that one launcher started, one process and its children, or siblings that run one program.
std::unique_ptr<Transport> MeetOnThisHost(const std::string &key, int rank, int size, bool threadsOnly,
                                          const std::optional<launcher::Launcher> &launcher);

} // namespace atb_py::comm
