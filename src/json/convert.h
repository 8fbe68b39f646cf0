// JSON text to parameter structs and back. A mistake in the text throws std::invalid_argument.
#pragma once

#include <string>

#include "atb_py/json.h"
#include "json/reflection.h"

namespace atb_py::json {

/// Sets the fields of `param` that the text names, and leaves the others.
void ReadParam(const std::string &text, const Type &type, void *param, bool strict);

/// Every field but `rsv`.
std::string WriteParam(const Type &type, const void *param);

/// For a parameter with no struct here: the keys of `changes` over those of `base`.
std::string MergeObjects(const std::string &base, const std::string &changes);

} // namespace atb_py::json
