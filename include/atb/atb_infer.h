// ATB's interface, all but operation_infra.h, comm.h and atb_acl.h.
#pragma once

#include "atb/common_op_params.h"
#include "atb/context.h"
#include "atb/graph_op_builder.h"
#include "atb/infer_op_params.h"
#include "atb/operation.h"
#include "atb/svector.h"
#include "atb/train_op_params.h"
#include "atb/types.h"
#include "atb/utils.h"
