// A parameter as JSON, for the log. An operator's author specialises the template.
#pragma once

#include <nlohmann/json.hpp>

namespace atb {

template <class OpParam> nlohmann::json OpParamToJson(const OpParam &opParam);

} // namespace atb
