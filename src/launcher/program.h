// Which program a process runs: an executable or, for Python, a script, a module or the text after -c. Its other
// arguments are left out, since they differ between the ranks of one program.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace atb_py::launcher {

class Program {
public:
    static Program Of(pid_t process);
    /// As it was when this library was loaded, since a process may later change its folder and its title.
    static const Program &Own();

    /// The same for all ranks of a group of `size`. A shell loop may write each one's number into the text after -c,
    /// so numbers below `size` are left out.
    std::string Name(int size) const;

    /// Of two programs with one Name: whether they differ only where each has its own rank.
    bool DiffersOnlyInRank(int rank, const Program &other, int otherRank) const;

private:
    std::string path_;
    std::vector<std::string> text_; ///< What follows -c, cut into runs of digits and runs of anything else.
};

} // namespace atb_py::launcher
