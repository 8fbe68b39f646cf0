// The members of OperationBase that need the JSON library, which is slow to compile.
#include <nlohmann/json.hpp>

#include "atb/operation/operation_base.h"

namespace atb {

nlohmann::json OperationBase::GetParamJson() const { return nlohmann::json::object(); }

std::string OperationBase::DescribeParam() const { return GetParamJson().dump(); }

} // namespace atb
