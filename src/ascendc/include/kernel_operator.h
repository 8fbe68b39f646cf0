// Ascend C on the host. These headers only check types and forward to the primitives compiled into libascendc.so.
#pragma once

#include "ascendc_api/arithmetic.h"
#include "ascendc_api/cast.h"
#include "ascendc_api/copy.h"
#include "ascendc_api/debug.h"
#include "ascendc_api/gather.h"
#include "ascendc_api/language.h"
#include "ascendc_api/pipe.h"
#include "ascendc_api/reduce.h"
#include "ascendc_api/select.h"
#include "ascendc_api/sync.h"
#include "ascendc_api/tensor.h"
#include "ascendc_api/traits.h"
