// The kernel-side parameters of the Ascend C operators.
#pragma once

#include "asdops/params/addcustom.h"
