#pragma once

#include "python/common.h"

namespace atb_py::python {

void DefineFiles(py::module_ &module);

} // namespace atb_py::python
