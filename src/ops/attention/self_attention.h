// What SelfAttention's checks and its plans share.
#pragma once

#include "ops/attention/attention_plan.h"
#include "signatures/attention_modes.h"

namespace atb::self_attention {

using Param = infer::SelfAttentionParam;
using Mode = atb_py::SelfAttentionMode;

struct HeadSizes {
    int64_t key, value;
};

/// Of a BSND mode, from inputs 1 and 2. Throws if they are not whole or too large.
HeadSizes HeadSizesOf(const Param &p, In in);

void CheckParam(const Param &p);
void InferShape(const Param &p, In in, Out out);

} // namespace atb::self_attention
