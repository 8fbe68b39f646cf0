// Collects kernel launches for the recordings that StartProfile began.
#pragma once

#include <atomic>

#include "atb_py/ext.h"

namespace atb {

class Profiler {
public:
    static bool IsRecording() { return recordings.load(std::memory_order_relaxed) > 0; }
    static int64_t Now();
    static void Record(const atb_py::ProfileEvent &event);

    static inline std::atomic<size_t> recordings{0};
};

} // namespace atb
