// The launch of a tiled Ascend C kernel.
#pragma once

#include <vector>

#include "mki/base/kernel_base.h"
#include "mki/launch.h"

namespace Mki {

/// Its operands are the inputs, the outputs, then one region for each scratch size.
class AscendCLaunch final : public Launch {
public:
    struct Operand {
        std::string name;
        uint64_t bytes;
        atb_py::ascendc::GmRegion::Role role;
    };

    /// Throws std::invalid_argument if the arguments do not fit the kernel's entry function.
    AscendCLaunch(const KernelBase &tiled, std::vector<Operand> operands);

    void Run(uint8_t *const *operands) const override;

private:
    /// An argument is one of the operands, or else memory of the launch's own.
    struct Argument {
        Operand operand;
        int operandIndex = -1;
        std::vector<uint8_t> constant{};
        uint64_t zeroedBytes = 0;
        bool isPartial = false;
    };

    void RequireConstantsIntact(uint8_t *const *addresses) const;

    BinHandle binary_;
    uint64_t tilingKey_;
    bool checked_;
    std::vector<Argument> arguments_;
};

} // namespace Mki
