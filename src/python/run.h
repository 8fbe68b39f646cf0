// The two ways to run a program: a call that waits, and Setup and Execute on the caller's own stream.
#pragma once

#include "python/common.h"

namespace atb_py::python {

void DefineCallable(py::module_ &module);
void DefinePlan(py::module_ &module);

} // namespace atb_py::python
