#include "ascendc/checker.h"

namespace atb_py::ascendc {

std::unique_ptr<Checker> MakeChecker(const LaunchState &) { return nullptr; }

} // namespace atb_py::ascendc
