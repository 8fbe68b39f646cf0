#include "comm/mpi_library.h"

#include <dlfcn.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>
#include <sstream>

#include "comm/failure.h"
#include "comm/waiting.h"

namespace atb_py::comm {
namespace {

const pid_t g_loadingProcess = getpid();

std::string FolderOf(const std::string &path) { return path.substr(0, path.rfind('/') + 1); }

/// The `bin` folders beside which the library may lie: the launcher's, this program's, and those of PATH that hold an
/// mpiexec. A wheel installs both programs and libraries there, where the dynamic loader does not look.
std::vector<std::string> ProgramFolders()
{
    char parent[PATH_MAX] = {};
    std::vector<std::string> folders;
    if (readlink(("/proc/" + std::to_string(getppid()) + "/exe").c_str(), parent, sizeof(parent) - 1) > 0) {
        folders.push_back(FolderOf(parent));
    }
    if (const auto *program = reinterpret_cast<const char *>(getauxval(AT_EXECFN))) {
        folders.push_back(FolderOf(program));
    }
    std::istringstream path(Environment("PATH"));
    for (std::string folder; std::getline(path, folder, ':');) {
        folders.push_back(folder + "/");
    }
    return folders;
}

void *OpenMpiLibrary(const Launcher &launcher)
{
    constexpr int FLAGS = RTLD_NOW | RTLD_GLOBAL;
    if (const std::string chosen = Environment("ATB_MPI_LIBRARY"); !chosen.empty()) {
        void *library = dlopen(chosen.c_str(), FLAGS);
        return library != nullptr ? library : throw Failure(std::string("ATB_MPI_LIBRARY will not load: ") + dlerror());
    }
    const std::vector<std::string> names = launcher.isOpenMpi
                                               ? std::vector<std::string>{"libmpi.so.40"}
                                               : std::vector<std::string>{"libmpi.so.12", "libmpich.so.12"};
    // First the copy that mpi4py or the program has loaded, since a process can start MPI only once.
    std::vector<std::pair<std::string, int>> places = {{"", RTLD_NOLOAD}};
    for (const std::string &folder : ProgramFolders()) {
        if (folder[0] == '/' && access((folder + "mpiexec").c_str(), X_OK) == 0) {
            places.emplace_back(folder + "../lib/", 0);
        }
    }
    places.emplace_back("", 0);
    for (const auto &[folder, flag] : places) {
        for (const std::string &name : names) {
            if (void *library = dlopen((folder + name).c_str(), FLAGS | flag)) {
                return library;
            }
        }
    }
    throw Failure("a launcher started this process, but " + names[0] +
                  " was not found; install the mpi extra (pip install mpich), or give its path in ATB_MPI_LIBRARY");
}

template <class Pointer> void Bind(void *library, const char *name, Pointer &pointer)
{
    void *symbol = dlsym(library, name);
    if (symbol == nullptr) {
        throw Failure(std::string("the MPI library lacks ") + name + "; use MPICH, one with its ABI, or Open MPI");
    }
    pointer = reinterpret_cast<Pointer>(symbol);
}

} // namespace

std::optional<Launcher> Launcher::Find()
{
    const auto number = [](const char *name) { return std::atoi(Environment(name).c_str()); };
    const bool isOpenMpi = number("OMPI_COMM_WORLD_SIZE") > 0;
    const Launcher launcher = {number(isOpenMpi ? "OMPI_COMM_WORLD_RANK" : "PMI_RANK"),
                               number(isOpenMpi ? "OMPI_COMM_WORLD_SIZE" : "PMI_SIZE"),
                               number(isOpenMpi ? "OMPI_COMM_WORLD_LOCAL_SIZE" : "MPI_LOCALNRANKS"), isOpenMpi};
    const bool found = launcher.rank >= 0 && launcher.rank < launcher.size && getpid() == g_loadingProcess;
    return found ? std::optional(launcher) : std::nullopt;
}

MpiLibrary::MpiLibrary(const Launcher &launcher)
    : world(0x44000000), self(0x44000001), byte(0x4c00010d), errorsReturn(0x54000001),
      ignoreStatus(reinterpret_cast<void *>(1))
{
    void *library = OpenMpiLibrary(launcher);
    if (dlsym(library, "ompi_mpi_comm_world") != nullptr) {
        // A program that links MPI has its own copies of these objects, and the library uses those.
        Bind(RTLD_DEFAULT, "ompi_mpi_comm_world", world);
        Bind(RTLD_DEFAULT, "ompi_mpi_comm_self", self);
        Bind(RTLD_DEFAULT, "ompi_mpi_byte", byte);
        Bind(RTLD_DEFAULT, "ompi_mpi_errors_return", errorsReturn);
        ignoreStatus = nullptr;
    } else if (dlsym(library, "MPI_Comm_f2c") != nullptr && dlsym(library, "MPIR_Dup_fn") == nullptr) {
        throw Failure("the MPI library has an unknown ABI; use MPICH, one with its ABI, or Open MPI");
    }
    Bind(library, "MPI_Initialized", initialized);
    Bind(library, "MPI_Finalized", finalized);
    Bind(library, "MPI_Init_thread", initThread);
    Bind(library, "MPI_Finalize", finalize);
    Bind(library, "MPI_Error_string", errorString);
    Bind(library, "MPI_Comm_size", commSize);
    Bind(library, "MPI_Comm_idup", commIdup);
    Bind(library, "MPI_Comm_set_errhandler", commSetErrhandler);
    Bind(library, "MPI_Comm_create_keyval", commCreateKeyval);
    Bind(library, "MPI_Comm_set_attr", commSetAttr);
    Bind(library, "MPI_Isend", isend);
    Bind(library, "MPI_Irecv", irecv);
    Bind(library, "MPI_Test", test);
    Bind(library, "MPI_Cancel", cancel);
}

void MpiLibrary::Check(int code) const
{
    if (code != 0) {
        char text[1024] = {};
        int length = 0;
        errorString(code, text, &length);
        throw Failure(std::string("MPI failed: ") + text);
    }
}

} // namespace atb_py::comm
