// A cached build depends on hundreds of files, and os.stat would take most of the time that it takes to load.
#include "python/files.h"

#include <sys/stat.h>

#include <array>
#include <cstdint>
#include <functional>
#include <string_view>

namespace atb_py::python {
namespace {

/// A hash of the path's times, size and inode, or 0 if there is no such path.
size_t PathSignature(const char *path)
{
    struct stat status = {};
    if (stat(path, &status) != 0) {
        return 0;
    }
    const std::array<int64_t, 6> facts = {status.st_ctim.tv_sec, status.st_ctim.tv_nsec,
                                          status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                                          status.st_size,        static_cast<int64_t>(status.st_ino)};
    return std::hash<std::string_view>()({reinterpret_cast<const char *>(facts.data()), sizeof(facts)});
}

/// A null byte ends each path.
py::list PathSignatures(const std::string &paths)
{
    py::list signatures;
    for (size_t start = 0, end = 0; (end = paths.find('\0', start)) != std::string::npos; start = end + 1) {
        signatures.append(PathSignature(&paths[start]));
    }
    return signatures;
}

} // namespace

void DefineFiles(py::module_ &module) { module.def("path_signatures", PathSignatures); }

} // namespace atb_py::python
