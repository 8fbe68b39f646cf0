// Found in place of the installed header, which would bring in the installed parameter structs.
#pragma once

#include "atb/operation.h"
#include "infer_op_params.h"
