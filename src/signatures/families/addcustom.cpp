#include "signatures/signature.h"

namespace atb_py {

ATB_SIGNATURE(AddcustomOperation, infer::AddcustomParam) { return Signature("AddcustomOperation"); }

} // namespace atb_py
