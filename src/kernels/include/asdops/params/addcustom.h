// Addcustom's parameter on the kernel side.
#pragma once

namespace AsdOps::OpParam {

struct Addcustom {
    int addcustomDim = 0;

    bool operator==(const Addcustom &other) const { return addcustomDim == other.addcustomDim; }
};

} // namespace AsdOps::OpParam
