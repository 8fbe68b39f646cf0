// The SDK's own infer_op_params.h, for a plugin that puts another file in its place.
#pragma once

#include "../../include/atb/infer_op_params.h"
