// What an aclTensor holds.
#pragma once

#include <vector>

#include "aclnn/acl_meta.h"

struct aclTensor {
    std::vector<int64_t> shape;
    std::vector<int64_t> strides; ///< Empty if none were given.
    aclDataType dataType;
    aclFormat format;
    void *data; ///< The view's first element.
};
