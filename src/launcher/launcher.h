// The launcher that started this process, as its environment variables tell.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace atb_py::launcher {

/// How a process reaches the launcher's others.
enum class Channel { THIS_HOST, PMI, PMI_PORT, OPEN_MPI };

struct Launcher {
    /// The innermost, where one launcher has started another.
    static std::optional<Launcher> Find();

    /// Whether this process only has the variables of the one that the launcher meant, which started it. A wrapper,
    /// such as a shell script, passes its place on; a program that forks or spawns ranks of its own does not.
    bool IsInherited() const;

    const char *name = "";
    Channel channel = Channel::THIS_HOST;
    int rank = 0;
    int size = 0;            ///< 0 if the variables do not tell.
    int ranksOnThisHost = 0; ///< Likewise.
    bool spansHosts = false;
    bool mayMixPrograms = false; ///< It can be told to start different programs as one job.
    std::string job;             ///< What tells it from the launcher's other jobs and from a restart, if anything does.
    std::string problem;         ///< Why `rank` and `size` are of no use.
    pid_t process = 0;           ///< The launcher's own: the nearest ancestor that lacks the variables.
    int wrappers = 0;            ///< How many processes lie in between.
};

} // namespace atb_py::launcher
