#include "signatures/signature.h"

namespace atb_py {

ATB_SIGNATURE(SoftmaxOperation, infer::SoftmaxParam) { return Signature("SoftmaxOperation"); }
ATB_SIGNATURE(FaUpdateOperation, infer::FaUpdateParam) { return Signature("FaUpdateOperation"); }
ATB_SIGNATURE(FastSoftMaxOperation, train::FastSoftMaxParam) { return Signature("FastSoftMaxOperation"); }
ATB_SIGNATURE(FastSoftMaxGradOperation, train::FastSoftMaxGradParam) { return Signature("FastSoftMaxGradOperation"); }

} // namespace atb_py
