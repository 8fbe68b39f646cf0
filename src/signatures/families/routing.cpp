#include "signatures/signature.h"

namespace atb_py {

ATB_SIGNATURE(GroupTopkOperation, infer::GroupTopkParam)
{
    return Signature("GroupTopkOperation").InPlace("output", "token");
}

ATB_SIGNATURE(FusedAddTopkDivOperation, infer::FusedAddTopkDivParam)
{
    return Signature("FusedAddTopkDivOperation")
        .Keep("mappingNum", p.enableExpertMapping)
        .Keep("mappingTable", p.enableExpertMapping);
}

ATB_SIGNATURE(GatingOperation, infer::GatingParam)
{
    return Signature("GatingOperation").Keep("validIndex", !p.deviceExpert.empty());
}

} // namespace atb_py
