// Stricter checks than ATB's, on which atb_py.functional runs. They are not part of ATB's interface.
#pragma once

#include "atb/operation.h"

#pragma GCC visibility push(default)
namespace atb_py {

/// The key that asks for RefuseUnusedInput in an operator's JSON parameter, with the value true.
constexpr const char *REFUSE_UNUSED_INPUT = "refuseUnusedInput";

/// Makes it an error to give a built-in operator input that ATB would pass over, such as tokens beyond the lengths.
/// The checks run in Setup or in a kernel, so they hold in a graph too. They cover the modes that have a function in
/// atb_py.functional. The vendor's operators have no such checks, so in the Ascend build this does nothing.
void RefuseUnusedInput(atb::Operation &operation);

} // namespace atb_py
#pragma GCC visibility pop
