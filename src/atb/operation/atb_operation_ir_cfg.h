// An operation's way to its section of the ini.
#pragma once

#include <string>

#include "signatures/ops_info.h"

namespace Mki {
using OperationIr = const atb_py::SectionInfo;
}

namespace atb {

/// Hidden, so that a plugin reads its own ini.
class __attribute__((visibility("hidden"))) AtbOperationIrCfg {
public:
    /// Null if there is no such section.
    Mki::OperationIr *GetOperationIr(const std::string &key) const { return atb_py::FindSection(key); }
};

using CustomizeOperationIrCfg = AtbOperationIrCfg;

} // namespace atb
