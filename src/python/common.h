// What every part of the module needs: errors, the GIL, and the Python functions that it calls back.
#pragma once

#include <exception>
#include <stdexcept>
#include <string>

#include <pybind11/pybind11.h>

#include "atb/operation.h"

namespace atb_py::python {

namespace py = pybind11;

/// The vendor's CANN is stricter than our runtime in the ways that docs/ascend.md lists.
#ifdef ATB_PY_ASCEND
constexpr bool ON_ASCEND = true;
#else
constexpr bool ON_ASCEND = false;
#endif

/// Becomes an AtbError.
struct Failure : std::runtime_error {
    Failure(atb::Status code, const std::string &message) : std::runtime_error(message), status(code) {}

    atb::Status status;
};

[[noreturn]] void Fail(atb::Status status, const std::string &message);

/// Throws unless an ATB call succeeded.
void Check(atb::Status status);

/// The same for a call that concerns an operation. The vendor's ATB leaves no text that would name the two.
void Check(atb::Status status, const std::string &name, const char *call);
void Check(atb::Status status, const atb::Operation &operation, const char *call);

/// Throws unless a runtime call succeeded. `action` completes "could not ...".
void CheckAcl(aclError code, const char *action, atb::Status status = atb::ERROR_RT_FAIL);

/// For a handler in a function that ATB called: rethrows, and has the next Check throw the same exception again.
[[noreturn]] void RethrowPastAtb();

/// Sets Python's error from the exception that is being handled.
void SetPythonError();

/// Releases the GIL. A daemon thread that returns after the interpreter has ended waits for the process to exit.
class WithoutGil {
public:
    WithoutGil() : state_(PyEval_SaveThread()) {}
    ~WithoutGil();
    WithoutGil(const WithoutGil &) = delete;
    WithoutGil &operator=(const WithoutGil &) = delete;

private:
    PyThreadState *state_;
};

/// The package's side of the module; atb_py/_arrays.py supplies and describes each.
struct Hooks {
    py::object makeError, makeRole, tensorType, wrapBuffer;
    py::object dtypeCodes, numpyDtypes;
    py::object adapt, allocate, convertResult, writeBack, sameView, shareMemory;
    py::object bumpVersion, requireUntracked, reachNpu; ///< For torch.
    py::object describeNpu, npuStream;                  ///< For the real torch_npu.
};

Hooks &GetHooks();

/// A descriptor crosses into Python as (shape, dtype code, format code).
atb::TensorDesc ToDesc(py::handle triple);
py::tuple FromDesc(const atb::TensorDesc &desc);
atb::Dims ToDims(py::handle shape);
py::tuple FromDims(const atb::Dims &dims);

std::string Describe(const atb::Dims &dims);
bool SameDims(const atb::Dims &left, const atb::Dims &right);

} // namespace atb_py::python
