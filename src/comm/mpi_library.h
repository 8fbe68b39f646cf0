// The MPI library, found and loaded at run time.
#pragma once

#include <cstdint>

#include "launcher/launcher.h"

namespace atb_py::comm {

using launcher::Launcher;

/// The few calls that we use, for three ABIs: MPICH's handles are ints, and Open MPI's and those of MPI 5's standard
/// ABI are pointers. On x86-64 and aarch64 either travels in a word, and either can be written to a word that was zero.
struct MpiLibrary {
    using Handle = uintptr_t;
    using DeleteAttribute = int (*)(Handle, int, void *, void *);

    explicit MpiLibrary(const Launcher &launcher);

    /// Throws unless `code` is MPI_SUCCESS.
    void Check(int code) const;

    Handle world, self, byte, errorsReturn;
    void *ignoreStatus = nullptr;
    int threadMultiple = 3;

    int (*initialized)(int *flag);
    int (*finalized)(int *flag);
    int (*initThread)(int *argc, char ***argv, int required, int *provided);
    int (*finalize)();
    int (*errorString)(int code, char *text, int *length);
    int (*commSize)(Handle comm, int *size);
    int (*commIdup)(Handle comm, Handle *copy, Handle *request);
    int (*commSetErrhandler)(Handle comm, Handle handler);
    int (*commCreateKeyval)(void *copy, DeleteAttribute erase, int *key, void *state);
    int (*commSetAttr)(Handle comm, int key, void *value);
    int (*isend)(const void *data, int count, Handle type, int peer, int tag, Handle comm, Handle *request);
    int (*irecv)(void *data, int count, Handle type, int peer, int tag, Handle comm, Handle *request);
    int (*test)(Handle *request, int *done, void *status);
    int (*cancel)(Handle *request);
};

} // namespace atb_py::comm
