// The lists that tie ATB's parameter structs to JSON.
#pragma once

#include <string_view>

namespace atb_py::json {

/// Runs every ATB_FIELDS and ATB_ENUM.
void DeclareParams();

struct KeyAlias {
    std::string_view structName;
    std::string_view field;
    std::string_view key;
};

/// Where the vendor's JSON key is not the field's name. Both are accepted.
constexpr KeyAlias VENDOR_KEYS[] = {
    {"infer::DynamicNTKParam", "outDataType", "outputType"},
    {"train::StridedBatchMatmulParam", "transposeA", "transA"},
    {"train::StridedBatchMatmulParam", "transposeB", "transB"},
};

} // namespace atb_py::json
