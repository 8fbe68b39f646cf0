// The one pool that spreads a kernel's blocks over the host's cores.
#pragma once

#include <cstddef>
#include <cstdint>

#pragma GCC visibility push(default)
namespace atb_py::runtime {

/// Threads that run a parallel loop, the caller included: ATB_NUM_THREADS, or else the CPUs this process may use.
uint32_t ThreadCount();

/// Calls `body(state, i)` for each i below `count`, in no fixed order, and returns when all are done.
/// The caller takes part, and does everything itself if the pool is busy, so bodies must not wait for one another.
/// If bodies throw, the exception of the lowest index is rethrown, and higher indices may never run.
void ParallelFor(size_t count, void (*body)(const void *state, size_t index), const void *state);

template <class Body> void ParallelFor(size_t count, const Body &body)
{
    ParallelFor(count, [](const void *state, size_t index) { (*static_cast<const Body *>(state))(index); }, &body);
}

} // namespace atb_py::runtime
#pragma GCC visibility pop
